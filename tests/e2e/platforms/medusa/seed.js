// Run by `medusa exec`. Seeds products and orders through Medusa's workflows.
const flows = require("@medusajs/medusa/core-flows");

exports.default = async ({ container }) => {
  const runWorkflow = async (name, input) => (await flows[`${name}Workflow`](container).run({ input })).result;
  const [region] = await runWorkflow("createRegions", {
    regions: [{ name: "Ireland", currency_code: "eur", countries: ["ie"] }],
  });
  const [location] = await runWorkflow("createStockLocations", { locations: [{ name: "Cork" }] });
  const [channel] = await runWorkflow("createSalesChannels", { salesChannelsData: [{ name: "Web" }] });
  await runWorkflow("linkSalesChannelsToStockLocation", { id: location.id, add: [channel.id] });
  const createCategory = async (fields) =>
    (await runWorkflow("createProductCategories", { product_categories: [{ is_active: true, ...fields }] }))[0];
  const shelter = await createCategory({
    name: "Shelter",
    parent_category_id: (await createCategory({ name: "Camping" })).id,
  });

  const variantsBySku = {};
  const stock = { Tent: { small: 50, large: 0 }, Stove: { one: 50 }, Lamp: { one: 50 }, Map: { one: 50 } };
  stock.Boots = { one: 500 };
  for (const [title, sizes] of Object.entries(stock)) {
    const variants = Object.keys(sizes).map((size) => ({
      title: size,
      sku: `${title}-${size}`,
      options: { Size: size },
      prices: [{ amount: title === "Boots" ? 100 : 12.5, currency_code: "eur" }],
    }));
    const options = [{ title: "Size", values: Object.keys(sizes) }];
    const category_ids = title === "Tent" ? [shelter.id] : [];
    const [product] = await runWorkflow("createProducts", {
      products: [{ title, status: "published", options, variants, category_ids }],
    });
    for (const variant of product.variants) {
      variantsBySku[variant.sku] = { ...variant, product_id: product.id };
      const [item] = await container.resolve("inventory").listInventoryItems({ sku: variant.sku });
      const level = { inventory_item_id: item.id, location_id: location.id, stocked_quantity: sizes[variant.title] };
      await runWorkflow("createInventoryLevels", { inventory_levels: [level] });
    }
  }

  const createOrder = (name, quantities, fields = {}) =>
    runWorkflow("createOrder", {
      email: `${name}@example.com`,
      region_id: region.id,
      sales_channel_id: channel.id,
      items: Object.entries(quantities).map(([sku, quantity]) => ({ variant_id: variantsBySku[sku].id, quantity })),
      ...fields,
    });

  const updateQuantity = async (order, line, quantity) => {
    const change = await runWorkflow("beginOrderEditOrder", { order_id: order.id });
    await runWorkflow("updateOrderChange", { id: change.id, carry_over_promotions: true });
    await runWorkflow("orderEditUpdateItemQuantity", { order_id: order.id, items: [{ id: line.id, quantity }] });
    await runWorkflow("confirmOrderEditRequest", { order_id: order.id });
  };

  await createOrder("ann", { "Tent-small": 1, "Stove-one": 2, "Map-one": 1 });
  const edited = await createOrder("bob", { "Tent-small": 1, "Stove-one": 1, "Lamp-one": 1 });
  const lamp = edited.items.find((line) => line.variant_id === variantsBySku["Lamp-one"].id);
  await updateQuantity(edited, lamp, 0);
  await runWorkflow("cancelOrder", { order_id: (await createOrder("cat", { "Lamp-one": 1 })).id });
  await createOrder("dan", { "Lamp-one": 1 }, { status: "draft", is_draft_order: true });

  // Half price for a line of at least 3 units. Each customer's name is a key of MEDUSA_LINES in the test.
  const application_method = {
    type: "percentage",
    target_type: "items",
    allocation: "across",
    value: 50,
    target_rules: [{ attribute: "items.quantity", operator: "gte", values: ["3"] }],
  };
  await runWorkflow("createPromotions", {
    promotionsData: [{ code: "BULK", type: "standard", status: "active", application_method }],
  });
  const orderBoots = (name) => createOrder(name, { "Boots-one": 4 }, { promo_codes: ["BULK"] });
  await orderBoots("discount-unedited");
  for (const [name, quantity] of Object.entries({ "discount-kept": 3, "discount-removed": 2 })) {
    const order = await orderBoots(name);
    await updateQuantity(order, order.items[0], quantity);
  }

  for (const [currency_code, unit_price] of Object.entries({ jpy: 1500, kwd: 1.255 })) {
    const [{ id }] = await runWorkflow("createRegions", { regions: [{ name: currency_code, currency_code }] });
    const items = [{ variant_id: variantsBySku["Boots-one"].id, quantity: 3, unit_price }];
    await createOrder(currency_code, {}, { region_id: id, items });
  }

  await runWorkflow("deleteProducts", { ids: [variantsBySku["Map-one"].product_id] });
  // Unpublished, so that no list includes it.
  await runWorkflow("updateProducts", { products: [{ id: variantsBySku["Boots-one"].product_id, status: "draft" }] });
};
