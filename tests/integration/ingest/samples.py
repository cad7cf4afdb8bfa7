"""A small export in each shop's layout, with fictional customers, and the rows that loading it must store."""

from dataclasses import dataclass
from datetime import UTC, datetime


@dataclass(frozen=True)
class Sample:
    text: str
    table: str
    expected: list[tuple]
    date_format: str | None = None  # The strptime format of the dates in `text`, so that tests can reformat them.


def make_utc(*parts):
    return datetime(*parts, tzinfo=UTC)


COLUMNS = {
    "purchases": "order_id, customer_id, item_id, quantity::float, purchased_at",
    "ratings": "customer_id, item_id, rating, rated_at",
    "events": "customer_id, item_id, kind, occurred_at",
    "items": "item_id, title, group_id, category, tags, price::float, available, image_url",
}

SHOPIFY_HEADER = (
    "Name,Email,Financial Status,Total,Created at,Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku,"
    "Billing Name,Billing Phone,Cancelled at,Vendor,Id,Source\n"
)

SAMPLES = {
    "plain": Sample(
        """\
Order No,Customer,SKU,Product Name,Qty,Unit Price,Order Date
1001,Zoë,007,"Café mug, large",2,1234.50,2024-02-13 10:30:00
1001,Zoë,007,"Café mug, large",2,1234.50,2024-02-13 10:30:00
1002,17850,T-1,Tent,0.5,8.00,2024-03-02 23:00:00
1003,,T-1,Tent,-1,8.00,2024-03-04 09:15:00
""",
        "purchases",
        [
            ("1001", "Zoë", "007", 2, make_utc(2024, 2, 13, 10, 30)),
            ("1001", "Zoë", "007", 2, make_utc(2024, 2, 13, 10, 30)),
            ("1002", "17850", "T-1", 0.5, make_utc(2024, 3, 2, 23)),
            ("1003", None, "T-1", -1, make_utc(2024, 3, 4, 9, 15)),
        ],
        date_format="%Y-%m-%d %H:%M:%S",
    ),
    "shopify": Sample(
        SHOPIFY_HEADER
        + """\
#1051,Ann@Example.com,paid,30.00,2025-12-06 10:37:33 -0500,1,Tent - Green,20.00,T-1,Ann Aré,555-0100,,Acme,5012345678901,web
#1051,,,,,2,Crème stove,5.00,,,,,Acme,,
#1052,,partially_refunded,20.00,2025-12-17 09:00:00 -0500,1,Tent - Green,20.00,T-1,,,,Acme,5012345678902,pos
#1053,bob@example.com,paid,25.00,2025-12-18 09:00:00 -0500,1,Tent - Green,20.00,T-1,Bob Bee,,2025-12-19 09:00:00 -0500,Acme,5012345678903,web
#1053,bob@example.com,,,2025-12-18 09:00:00 -0500,1,Crème stove,5.00,,,,,Acme,,
""",
        "purchases",
        [
            ("#1051", "ann@example.com", "Crème stove", 2, make_utc(2025, 12, 6, 15, 37, 33)),
            ("#1051", "ann@example.com", "T-1", 1, make_utc(2025, 12, 6, 15, 37, 33)),
            ("#1052", None, "T-1", 1, make_utc(2025, 12, 17, 14)),
        ],
    ),
    "etsy": Sample(
        """\
Sale Date,Item Name,Buyer,Quantity,Price,Transaction ID,Listing ID,Date Paid,Ship Name,Order ID,SKU
12/26/21,Café mug,Ann Aré (annare),1,12.50,2900000001,1100000001,12/26/2021,Ann Aré,2300000001,
01/02/21,Old mug,,2,11.00,2900000002,1100000001,01/02/2021,Bob Bee,2300000002,
""",
        "purchases",
        [
            ("2300000001", "annare", "1100000001", 1, make_utc(2021, 12, 26)),
            ("2300000002", None, "1100000001", 2, make_utc(2021, 1, 2)),
        ],
        date_format="%m/%d/%y",
    ),
    "woocommerce": Sample(
        """\
order_id,order_number,order_date,status,order_total,customer_id,billing_email,customer_note,line_item_1,line_item_2
41,41,16-05-2018 07:32:06,completed,18.00,3,ann@example.com,"Ring twice,
s'il vous plaît",name:Tent | green: 2 man|product_id:13|sku:T-1|quantity:1|total:8.00,name:Peg|product_id:14|sku:|quantity:5|total:10.00|Gift message:Hi
42,42,01-06-2018 08:00:00,wc-processing,8.00,0,bob@example.com,,name:Tent|product_id:13|sku:T-1|quantity:1|total:8.00,
43,43,02-06-2018 08:00:00,refunded,8.00,3,,,name:Tent|product_id:13|sku:T-1|quantity:1|total:8.00,
44,44,03-06-2018 08:00:00,failed,8.00,3,,,name:Tent|product_id:13|sku:T-1|quantity:1|total:8.00,
""",
        "purchases",
        [
            ("41", "3", "14", 5, make_utc(2018, 5, 16, 7, 32, 6)),
            ("41", "3", "T-1", 1, make_utc(2018, 5, 16, 7, 32, 6)),
            ("42", "bob@example.com", "T-1", 1, make_utc(2018, 6, 1, 8)),
        ],
        date_format="%d-%m-%Y %H:%M:%S",
    ),
    "square": Sample(
        """\
Date,Time,Time Zone,Category,Item,Qty,Price Point Name,SKU,Gross Sales,Transaction ID,Event Type,Customer ID,Customer Name
2024-07-15,09:30:00,Eastern Time (US & Canada),Drinks,Café crème,2.0,Regular,,$7.00,tA1,Payment,,
2024-07-15,09:30:00,Eastern Time (US & Canada),Food,Scone,1.0,Regular,S-1,$3.00,tA1,Payment,,
2024-07-16,10:00:00,London,Food,Scone,1.0,Regular,S-1,-$3.00,tB2,Refund,CUST1,Ann Aré
""",
        "purchases",
        [
            ("tA1", None, "Café crème", 2, make_utc(2024, 7, 15, 13, 30)),
            ("tA1", None, "S-1", 1, make_utc(2024, 7, 15, 13, 30)),
            ("tB2", "CUST1", "S-1", -1, make_utc(2024, 7, 16, 9)),
        ],
        date_format="%Y-%m-%d",
    ),
    "movielens": Sample(
        "userId,movieId,rating,timestamp\n1,31,0.5,1260759144\n2,31,4.0,835355493\n",
        "ratings",
        [("1", "31", 0.5, make_utc(2009, 12, 14, 2, 52, 24)), ("2", "31", 4, make_utc(1996, 6, 21, 11, 11, 33))],
    ),
    "movielens movies": Sample(
        'movieId,title,genres\n1,"Amélie, The (2001)",Comedy|Romance\n2,Untold,(no genres listed)\n',
        "items",
        [
            ("1", "Amélie, The (2001)", None, None, ["Comedy", "Romance"], None, None, None),
            ("2", "Untold", None, None, None, None, None, None),
        ],
    ),
    "events": Sample(
        "User ID,Product ID,Event Type,Timestamp\nann,T-1,Add to cart,2024-02-13T10:30:00Z\nann,T-2,view,\n",
        "events",
        [("ann", "T-1", "cart", make_utc(2024, 2, 13, 10, 30)), ("ann", "T-2", "view", None)],
    ),
    "shopify products": Sample(
        """\
Handle,Title,Vendor,Type,Tags,Published,Option1 Name,Option1 Value,Variant SKU,Variant Inventory Tracker,Variant Inventory Qty,Variant Inventory Policy,Variant Price,Image Src,Status
shirt,Shirt,Acme,Tops,"cotton, été",TRUE,Colour,Red,'0123,shopify,4,deny,20.50,https://shop.example/1.jpg,active
shirt,,,,,,,Blue,,shopify,0,deny,20.50,,
shirt,,,,,,,Green,S-G,shopify,0,continue,20.50,,
shirt,,,,,,,,,,,,,https://shop.example/2.jpg,
mug,Mug,Acme,,,TRUE,Title,Default Title,,,,deny,5.00,,draft
""",
        "items",
        [
            ("0123", "Shirt - Red", "shirt", "Tops", ["cotton", "été"], 20.5, True, "https://shop.example/1.jpg"),
            ("Mug", "Mug", "mug", None, None, 5, False, None),
            ("S-G", "Shirt - Green", "shirt", "Tops", ["cotton", "été"], 20.5, True, "https://shop.example/1.jpg"),
            (
                "Shirt - Blue",
                "Shirt - Blue",
                "shirt",
                "Tops",
                ["cotton", "été"],
                20.5,
                False,
                "https://shop.example/1.jpg",
            ),
        ],
    ),
    "woocommerce products": Sample(
        """\
ID,Type,SKU,Name,Published,Visibility in catalog,In stock?,Sale price,Regular price,Categories,Tags,Images,Parent
14,variation,H-R,Hoodie - Red,1,visible,0,,45.50,,,,id:13
13,variable,H,Hoodie,1,visible,1,,,"Clothing > Tops, Sale",été,"https://shop.example/1.jpg, https://shop.example/2.jpg",
15,variation,,Hoodie - Blue,1,visible,backorder,40.00,45.50,,,,H
16,simple,C,Cap,-1,visible,1,,9.00,Hats,,,
""",
        "items",
        [
            ("15", "Hoodie - Blue", "H", "Clothing > Tops", ["été"], 40, True, "https://shop.example/1.jpg"),
            ("C", "Cap", "C", "Hats", None, 9, False, None),
            ("H", "Hoodie", "H", "Clothing > Tops", ["été"], None, True, "https://shop.example/1.jpg"),
            ("H-R", "Hoodie - Red", "H", "Clothing > Tops", ["été"], 45.5, False, "https://shop.example/1.jpg"),
        ],
    ),
}
