// Creates Vendure's schema in the database that SHOP_DATABASE names, and seeds it through Vendure's services.
const vendure = require("@vendure/core");

// Gives each line its own seller order, if the customer's email starts with "split".
const orderSellerStrategy = {
  splitOrder: (ctx, order) =>
    order.customer.emailAddress.startsWith("split")
      ? order.lines.map((line) => ({
          channelId: ctx.channelId,
          state: "PaymentSettled",
          lines: [line],
          shippingLines: [],
        }))
      : [],
};

// Quotes 1.00 for a line of screws, whatever its quantity.
const orderItemPriceCalculationStrategy = {
  calculateUnitPrice: (ctx, variant) => ({ price: variant.listPrice, priceIncludesTax: false }),
  calculateLinePrices: (ctx, order, lines) =>
    lines.map((line) =>
      line.productVariant.sku === "Screw-one" ? { price: 100, priceIncludesTax: false } : undefined,
    ),
};

async function seedShop() {
  const app = await vendure.bootstrap({
    apiOptions: { hostname: "127.0.0.1", port: 0 },
    dbConnectionOptions: { type: "postgres", url: process.env.SHOP_DATABASE, synchronize: true },
    authOptions: { superadminCredentials: { identifier: "admin", password: "test-only" } },
    paymentOptions: { paymentMethodHandlers: [vendure.dummyPaymentHandler] },
    orderOptions: { orderSellerStrategy, orderItemPriceCalculationStrategy },
    customFields: { OrderLine: [{ name: "engraving", type: "string" }] },
    logger: new vendure.DefaultLogger({ level: vendure.LogLevel.Error }),
  });
  const handlerArguments = [{ name: "automaticSettle", value: "true" }];
  await app.get(vendure.Populator).populateInitialData({
    defaultLanguage: "en",
    defaultZone: "Europe",
    countries: [{ name: "Ireland", code: "IE", zone: "Europe" }],
    taxRates: [{ name: "None", percentage: 0 }],
    shippingMethods: [{ name: "Post", price: 0 }],
    paymentMethods: [
      { name: "card", handler: { code: vendure.dummyPaymentHandler.code, arguments: handlerArguments } },
    ],
    collections: [],
  });
  const connection = app.get(vendure.TransactionalConnection);
  const roles = { roles: { channels: true } };
  const [user] = await connection.rawConnection.getRepository(vendure.User).find({ relations: roles });
  const ctx = await app.get(vendure.RequestContextService).create({ apiType: "admin", user });
  const [products, variants, orders] = [
    vendure.ProductService,
    vendure.ProductVariantService,
    vendure.OrderService,
  ].map((service) => app.get(service));
  const buildMultilingualTranslations = (namesByLanguage) => ({
    translations: Object.entries(namesByLanguage).map(([languageCode, name]) => ({
      languageCode,
      name,
      slug: name.toLowerCase(),
      description: "",
    })),
  });
  const buildTranslations = (name) => buildMultilingualTranslations({ en: name });
  const unwrapResult = (result) => {
    if (vendure.isGraphQlErrorResult(result)) throw new Error(JSON.stringify(result));
    return result;
  };

  const variantsBySku = {};
  const stock = { Tent: { small: 50, large: 0 }, Stove: { one: 50 }, Lamp: { one: 50 }, Map: { one: 50 } };
  Object.assign(stock, { Boots: { one: 500 }, Screw: { one: 500 } });
  for (const [name, sizes] of Object.entries(stock)) {
    const product = await products.create(ctx, buildTranslations(name));
    const group = await app
      .get(vendure.ProductOptionGroupService)
      .create(ctx, { code: name, ...buildTranslations("Size") });
    await products.addOptionGroupToProduct(ctx, product.id, group.id);
    for (const [size, stockOnHand] of Object.entries(sizes)) {
      const option = await app
        .get(vendure.ProductOptionService)
        .create(ctx, group.id, { code: size, ...buildTranslations(size) });
      const sku = `${name}-${size}`;
      const price = name === "Boots" ? 10000 : 1250;
      const fields = { productId: product.id, optionIds: [option.id], sku, price, stockOnHand };
      [variantsBySku[sku]] = await variants.create(ctx, [{ ...fields, ...buildTranslations(`${name} ${size}`) }]);
    }
  }

  const collections = app.get(vendure.CollectionService);
  const filterArguments = [{ name: "productIds", value: JSON.stringify([variantsBySku["Tent-small"].productId]) }];
  const filters = [
    { code: "product-id-filter", arguments: [...filterArguments, { name: "combineWithAnd", value: "true" }] },
  ];
  const camping = await collections.create(ctx, { filters, ...buildTranslations("Camping") });
  const shelter = await collections.create(ctx, { filters, parentId: camping.id, ...buildTranslations("Shelter") });
  for (const { id } of [camping, shelter]) {
    // Apply the filters directly, because the job queue is not running.
    await collections.applyCollectionFiltersInternal(
      await connection.rawConnection.getRepository(vendure.Collection).findOneBy({ id }),
    );
  }

  // `lines` has an array of a SKU, a quantity and optionally custom fields for each order line.
  const createOrder = (name, lines, { isPaid = true, couponCode, context = ctx } = {}) =>
    connection.withTransaction(context, async (ctx) => {
      const customerFields = { emailAddress: `${name}@example.com`, firstName: name, lastName: name };
      const customer = await app.get(vendure.CustomerService).createOrUpdate(ctx, customerFields);
      const { id } = await orders.create(ctx);
      for (const [sku, quantity, customFields] of lines) {
        unwrapResult(await orders.addItemToOrder(ctx, id, variantsBySku[sku].id, quantity, customFields));
      }
      await orders.addCustomerToOrder(ctx, id, customer);
      if (couponCode) unwrapResult(await orders.applyCouponCode(ctx, id, couponCode));
      if (isPaid) {
        unwrapResult(await orders.setShippingMethod(ctx, id, [1]));
        unwrapResult(await orders.transitionToState(ctx, id, "ArrangingPayment"));
        unwrapResult(await orders.addPaymentToOrder(ctx, id, { method: "card", metadata: {} }));
      }
      return orders.findOne(ctx, id, ["lines", "payments", "sellerOrders.lines"]);
    });
  const callOrderService = async (method, ...parameters) =>
    unwrapResult(await connection.withTransaction(ctx, (ctx) => orders[method](ctx, ...parameters)));
  const cancelOrder = (input) => callOrderService("cancelOrder", input);
  const selectFirstLine = (order, quantity) => [{ orderLineId: order.lines[0].id, quantity }];
  const cancelUnits = (order, quantity) => cancelOrder({ orderId: order.id, lines: selectFirstLine(order, quantity) });
  const refundOrder = (order, amount, lines = []) =>
    callOrderService("refundOrder", { paymentId: order.payments[0].id, amount, lines });
  const refundUnits = (order, quantity) => refundOrder(order, quantity * 10000, selectFirstLine(order, quantity));

  await createOrder("ann", [["Tent-small", 1], ["Stove-one", 2], ["Map-one", 1]]);
  const edited = await createOrder("bob", [["Tent-small", 1], ["Stove-one", 1], ["Lamp-one", 1]]);
  const lamp = edited.lines.find((line) => line.productVariantId === variantsBySku["Lamp-one"].id);
  await cancelOrder({ orderId: edited.id, lines: [{ orderLineId: lamp.id, quantity: 1 }] });
  await cancelOrder({ orderId: (await createOrder("cat", [["Lamp-one", 1]])).id });
  await createOrder("dan", [["Lamp-one", 1]], { isPaid: false });

  // Each scenario below has its own customer, whose name is a key of VENDURE_LINES in the test.
  const orderBoots = (name, options) => createOrder(name, [["Boots-one", 4]], options);
  const discount = { name: "discount", value: "50" };
  const variantIds = { name: "productVariantIds", value: JSON.stringify([variantsBySku["Boots-one"].id]) };
  for (const [couponCode, action] of Object.entries({
    "line-promotion": { code: "products_percentage_discount", arguments: [discount, variantIds] },
    "order-promotion": { code: "order_percentage_discount", arguments: [discount] },
  })) {
    const promotion = { enabled: true, couponCode, conditions: [], actions: [action], ...buildTranslations("Half") };
    unwrapResult(await app.get(vendure.PromotionService).createPromotion(ctx, promotion));
    await cancelUnits(await orderBoots(couponCode, { couponCode }), 3);
  }
  await cancelUnits(await createOrder("quoted-line", [["Screw-one", 400]]), 100);

  await refundUnits(await orderBoots("refund-pending"), 1);
  const settledRefund = await refundUnits(await orderBoots("refund-settled"), 4);
  await callOrderService("settleRefund", { id: settledRefund.id, transactionId: "1" });
  const failedRefund = await refundUnits(await orderBoots("refund-failed"), 4);
  await callOrderService("transitionRefundToState", failedRefund.id, "Failed");
  await refundOrder(await orderBoots("refund-full-amount"), 40000);
  await refundOrder(await orderBoots("refund-partial-amount"), 500);
  const cancelled = await orderBoots("refund-and-cancellation");
  await cancelUnits(cancelled, 1);
  await refundUnits(cancelled, 1);
  const modifyQuantity = async (order, quantity) => {
    const refund = { paymentId: order.payments[0].id, amount: 5000 };
    await callOrderService("transitionToState", order.id, "Modifying");
    await callOrderService("modifyOrder", {
      orderId: order.id,
      adjustOrderLines: selectFirstLine(order, quantity),
      refunds: [refund, refund],
    });
    return order;
  };
  await modifyQuantity(await orderBoots("modified"), 3);
  await refundUnits(await modifyQuantity(await orderBoots("refund-after-decrease"), 3), 1);
  await refundUnits(await modifyQuantity(await orderBoots("refund-after-increase"), 6), 1);

  await cancelOrder({ orderId: (await orderBoots("split-cancelled")).sellerOrders[0].id });
  await cancelUnits((await orderBoots("split-discounted", { couponCode: "line-promotion" })).sellerOrders[0], 3);
  const engravedLines = ["A", "B"].map((engraving) => ["Boots-one", 4, { engraving }]);
  await cancelUnits((await createOrder("split-equal-lines", engravedLines)).sellerOrders[1], 1);
  const aggregate = await orderBoots("split-cancelled-in-both");
  await cancelUnits(aggregate.sellerOrders[0], 1);
  await cancelUnits(aggregate, 1);
  await refundUnits(aggregate, 1);

  // The default MoneyStrategy has a precision of 2 in every currency, so these are 1500 JPY and 1.25 KWD.
  const availableCurrencyCodes = ["USD", "JPY", "KWD"];
  unwrapResult(await app.get(vendure.ChannelService).update(ctx, { id: ctx.channelId, availableCurrencyCodes }));
  for (const [currencyCode, price] of Object.entries({ JPY: 150000, KWD: 125 })) {
    const variantId = variantsBySku["Boots-one"].id;
    await variants.createOrUpdateProductVariantPrice(ctx, variantId, price, ctx.channelId, currencyCode);
    const context = await app.get(vendure.RequestContextService).create({ apiType: "admin", user, currencyCode });
    await createOrder(currencyCode.toLowerCase(), [["Boots-one", 3]], { context });
  }

  for (const name of ["Map", "Boots", "Screw"]) await products.softDelete(ctx, variantsBySku[`${name}-one`].productId);

  // Each product has a facet value with the same translations. They are disabled, so that no list includes them.
  const facet = await app
    .get(vendure.FacetService)
    .create(ctx, { code: "kind", isPrivate: false, ...buildTranslations("Kind") });
  for (const namesByLanguage of [
    { en: "Backpack", de: "Rucksack" },
    { fr: "Boussole", en: "Compass" },
    { fr: "Gourde", es: "Cantimplora" },
    { en: "Rope", de: "" },
  ]) {
    const [code] = Object.values(namesByLanguage);
    const buildFields = (fields) => ({ ...fields, ...buildMultilingualTranslations(namesByLanguage) });
    const value = await app.get(vendure.FacetValueService).create(ctx, facet, buildFields({ code }));
    const product = await products.create(ctx, buildFields({ enabled: false, facetValueIds: [value.id] }));
    await variants.create(ctx, [buildFields({ productId: product.id, sku: code, price: 100 })]);
  }
  // All other names, including the collections', exist only in English.
  await app.get(vendure.GlobalSettingsService).updateSettings(ctx, { availableLanguages: ["en", "de"] });
  unwrapResult(await app.get(vendure.ChannelService).update(ctx, { id: ctx.channelId, defaultLanguageCode: "de" }));
}

seedShop().then(() => process.exit(0));
