"""PostgreSQL regular expressions, applied to lowercase titles, that identify charges such as postage and fees."""

# These item ids are charges regardless of the title ("UPS Ground").
CHARGE_ITEM_IDS = ["shipping", "postage", "freight", "delivery", "discount", "gratuity"]

# Amounts and durations, removed before matching. Bare numbers are kept: "Charge 6" and "VAT 69" are products.
TITLE_NOISE_PATTERN = (
    r"\([^)]*\)|[\d.,]+ ?[%$£€]|[$£€] ?[\d.,]+|\d+[.,]\d\d\y"
    r"|\d+( ?(-|to) ?\d+)?[ -]?((business|working) )?(days?|hours?|hrs?|h|kg|lbs?)\y|\d(st|nd) class|(zone|tier) \d+"
    r"|(?<=postage|shipping|delivery|discount|tracked|fee) #?\d+$"
)

_CHARGES = (
    "postage|shipping|delivery|carriage|freight|handling|p p|tips?|gratuity|discounts?|coupon|adjust|adjustment|"
    "charges?|fees?|surcharge|rounding|tax|vat|donation|custom amount|bad debt|"
    "gift ?wrapping|gift ?wrap service|(package|order|parcel) (protection|insurance)|carbon offset|"
    "versand|versandkosten|verzendkosten|frais de port|livraison|gastos de envío|trinkgeld"
)
_QUALIFIERS = (
    "and|for|of|standard|express|expedited|priority|next|same|day|free|flat|rate|extra|additional|upgrade|"
    "international|local|domestic|ground|tracked|overnight|online|dotcom|packing|packaging|costs?|protection|"
    "insurance|bank|service|card|price|order|sales|staff|code|off|ups|usps|dhl|fedex|royal mail"
)
_ARTICLES = "die|der|das|eine?|de|een|la|une|the"
CHARGE_TITLE_PATTERN = "|".join(
    [
        # Every word must be a charge or a qualifier, so "POSTAGE STAMP ALBUM" and "French tip" don't match.
        f"^(({_CHARGES}|{_QUALIFIERS}) )*({_CHARGES})( ({_CHARGES}|{_QUALIFIERS}))*$",
        # "Fee" means "fairy" in German and Dutch, so titles such as "Die kleine Fee" are excluded.
        rf"^(?!({_ARTICLES}|kleine|gute|goede) )(\S+ ){{0,3}}(fees?|surcharge)$",
        r"^(\S+ ){0,2}(shipping|package|delivery|order) (protection|insurance)( (by|plus|from)( \S+){0,2})?$",
        r"^(sales )?commission$|^manual( adjustment| discount| charge)?$|^(add )?gift ?wrap$",
    ]
)
