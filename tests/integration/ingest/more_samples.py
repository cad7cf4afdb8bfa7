"""Samples of the remaining layouts, with the shops' headings and fictional values."""

from tests.integration.ingest.samples import Sample, make_utc


def make_item(item_id, title, group_id=None, category=None, tags=None, price=None, available=None):
    return (item_id, title, group_id, category, tags, price, available, None)


MORE_SAMPLES = {
    "amazon": Sample(
        """\
amazon-order-id,purchase-date,order-status,product-name,sku,asin,item-status,quantity,item-price
202-1,2025-03-14T08:00:00+00:00,Shipped,Café press,PRESS,B01,Shipped,2,50.00
202-1,2025-03-14T08:00:00+00:00,Shipped,Filter,FILTER,B02,Cancelled,0,
202-2,2025-03-15T08:00:00+00:00,Pending,Filter,FILTER,B02,,1,
""",
        "purchases",
        [("202-1", None, "PRESS", 2, make_utc(2025, 3, 14, 8))],
    ),
    "amazon sales": Sample(
        """\
Order ID,Date,Status,Fulfilment,ship-service-level,SKU,Category,ASIN,Qty,Amount
171-1,06-21-25,Shipped - Delivered to Buyer,Merchant,Standard,S-1,Scarves,B01,1,300.00
171-2,06-21-25,Shipped - Returned to Seller,Merchant,Standard,S-2,Scarves,B02,1,300.00
""",
        "purchases",
        [("171-1", None, "S-1", 1, make_utc(2025, 6, 21))],
        date_format="%m-%d-%y",
    ),
    "ebay": Sample(
        """\
Sales Record Number,Order Number,Buyer Username,Buyer Name,Item Number,Item Title,Quantity,Sold For,Sale Date
7,12-1,stampfan,Ann Aré,,,2,$9.00,Mar-14-25
7,12-1,stampfan,,3001,Penny red,1,$4.00,Mar-14-25
7,12-1,stampfan,,3002,Penny blue,1,$5.00,Mar-14-25
1,record(s) downloaded,,,,,,,
Seller ID : stamps,,,,,,,,
""",
        "purchases",
        [
            ("12-1", "stampfan", "3001", 1, make_utc(2025, 3, 14)),
            ("12-1", "stampfan", "3002", 1, make_utc(2025, 3, 14)),
        ],
        date_format="%b-%d-%y",
    ),
    "squarespace": Sample(
        """\
Order ID,Email,Financial Status,Created at,Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku,Cancelled at
00041,ann@example.com,PAID,2025-03-14 08:00:00 -0500,2,Vase,9.00,SQ7,
00041,ann@example.com,,,1,Bowl,9.00,SQ8,
00042,bob@example.com,REFUNDED,2025-03-15 08:00:00 -0500,1,Vase,9.00,SQ7,
00042,bob@example.com,,,1,Bowl,9.00,SQ8,
""",
        "purchases",
        [
            ("00041", "ann@example.com", "SQ7", 2, make_utc(2025, 3, 14, 13)),
            ("00041", "ann@example.com", "SQ8", 1, make_utc(2025, 3, 14, 13)),
        ],
    ),
    "toast": Sample(
        """\
Order Id,Order #,Order Date,Item Selection Id,Item Id,SKU,Menu Item,Gross Price,Net Price,Qty,Void?
900,1,03/14/25 06:30 PM,1,51,,Crêpe,8.00,8.00,1.0,true
900,1,03/14/25 06:30 PM,2,51,,Crêpe,16.00,14.00,2.0,false
900,1,03/14/25 06:30 PM,3,52,,Cider,5.00,5.00,1.0,true
""",
        "purchases",
        [("900", None, "51", 2, make_utc(2025, 3, 14, 18, 30))],
        date_format="%m/%d/%y %I:%M %p",
    ),
    "woocommerce by line": Sample(
        """\
order_id,order_date,status,customer_id,billing_email,item_product_id,item_name,item_sku,item_quantity,item_total,item_refunded_qty
61,2025-03-14 08:00:00,completed,0,ann@example.com,21,Kite,K-1,3,24.00,1
62,2025-03-15 08:00:00,on-hold,9,bob@example.com,22,String,,1,2.00,
63,2025-03-15 09:00:00,pending,9,bob@example.com,21,Kite,K-1,1,8.00,
""",
        "purchases",
        [
            ("61", "ann@example.com", "K-1", -1, make_utc(2025, 3, 14, 8)),
            ("61", "ann@example.com", "K-1", 3, make_utc(2025, 3, 14, 8)),
            ("62", "9", "22", 1, make_utc(2025, 3, 15, 8)),
        ],
        date_format="%Y-%m-%d %H:%M:%S",
    ),
    "magento order items": Sample(
        """\
item_id,order_id,parent_item_id,created_at,sku,name,qty_ordered,qty_canceled,qty_refunded,price,row_total
1,5,,2025-03-14 08:00:00,TEE-S,Tee,2.0000,0.0000,0.0000,15.00,30.00
2,5,1,2025-03-14 08:00:00,TEE-S,Tee S,2.0000,0.0000,0.0000,0.00,0.00
3,6,,2025-03-15 08:00:00,CAP,Cap,1.0000,1.0000,0.0000,9.00,9.00
""",
        "purchases",
        [("5", None, "TEE-S", 2, make_utc(2025, 3, 14, 8))],
        date_format="%Y-%m-%d %H:%M:%S",
    ),
    "prestashop order details": Sample(
        """\
id_order,id_customer,date_add,valid,product_id,product_name,product_quantity,unit_price_tax_excl
3,8,2025-03-14 08:00:00,1,19,Cushion,2,12.50
4,8,2025-03-15 08:00:00,0,20,Rug,1,40.00
""",
        "purchases",
        [("3", "8", "19", 2, make_utc(2025, 3, 14, 8))],
        date_format="%Y-%m-%d %H:%M:%S",
    ),
    "wix": Sample(
        """\
Order number,Date created,Time,Contact email,Item,SKU,Qty,Price,Payment status,Fulfillment status
10001,"Mar 14, 2025",8:00:00 PM,ann@example.com,Candle,C-1,2,7.00,Paid,Unfulfilled
10002,"Mar 15, 2025",9:00:00 AM,bob@example.com,Candle,C-1,1,7.00,Unpaid,Unfulfilled
""",
        "purchases",
        [("10001", "ann@example.com", "C-1", 2, make_utc(2025, 3, 14, 20))],
        date_format="%b %d, %Y",
    ),
    "magento products": Sample(
        """\
sku,store_view_code,product_type,categories,name,product_online,price,special_price,special_price_to_date,is_in_stock,configurable_variations
TEE-S,,simple,,Tee S,1,15.00,12.00,,1,
TEE,,configurable,"Default Category/Men/Tops,Default Category/Sale",Tee,1,,,,1,"sku=TEE-S,size=S|sku=TEE-M,size=M"
TEE,fr,configurable,,Tricot,,,,,,
TEE-M,,simple,,Tee M,1,15.00,12.00,10/22/20,0,
CAP,,simple,Default Category/Hats,Cap,2,9.00,,,1,
""",
        "items",
        [
            make_item("CAP", "Cap", None, "Hats", None, 9, False),
            make_item("TEE", "Tee", "TEE", "Men > Tops", None, None, True),
            make_item("TEE-M", "Tee M", "TEE", "Men > Tops", None, 15, False),
            make_item("TEE-S", "Tee S", "TEE", "Men > Tops", None, 12, True),
        ],
    ),
    "prestashop products": Sample(
        """\
Product ID,Active (0/1),Name *,"Categories (x,y,z...)",Price tax excluded,Reference #,Quantity,Visibility,Unit price
19,1,Cushion,"Home,Sale",12.50,R19,4,both,
20,0,Rug,Home,40.00,R20,4,both,
21,1,Throw,Home,25.00,R21,0,both,
""",
        "items",
        [
            make_item("19", "Cushion", None, "Home", None, 12.5, True),
            make_item("20", "Rug", None, "Home", None, 40, False),
            make_item("21", "Throw", None, "Home", None, 25, False),
        ],
    ),
    "wix products": Sample(
        """\
handleId,fieldType,name,collection,sku,price,surcharge,visible,inventory,productOptionDescription1
p1,Product,Apron,Kitchen;Gifts,,20.00,,true,InStock,S;L
p1,Variant,,,,,,true,OutOfStock,S
p1,Variant,,,AP-L,,2.50,true,3,L
p2,Product,Mitt,Kitchen,MITT,6.00,,false,InStock,
""",
        "items",
        [
            make_item("AP-L", "Apron - L", "p1", "Kitchen", None, 22.5, True),
            make_item("Apron", "Apron", "p1", "Kitchen", None, 20, True),
            make_item("Apron - S", "Apron - S", "p1", "Kitchen", None, 20, False),
            make_item("MITT", "Mitt", "p2", "Kitchen", None, 6, False),
        ],
    ),
    "books": Sample(
        "ISBN,Book-Title,Book-Author,Publisher\n000000006X,Été,A. Writer,Small Press\n",
        "items",
        [make_item("000000006X", "Été")],
    ),
}
