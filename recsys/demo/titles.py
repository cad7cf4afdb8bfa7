"""Builds product titles from abbreviated point-of-sale descriptions, because the demo's data set has no titles."""

import re

_ABBREVIATIONS = """
    bkd:baked bn:bean br:bread brd:breaded brkfst:breakfast btl:bottle btr:butter carb:carbonated catfd:cat_food
    chix:chicken choc:chocolate chococlate:chocolate cndy:candy conc:concentrate crbntd:carbonated crmd:creamed
    crystl:crystal dnr:dinner dnrs:dinners dogfd:dog_food drnk:drink drnking:drinking drnks:drinks drsng:dressing
    dsh:dishes fd:food flvrd:flavored frz:frozen frzn:frozen gds:goods hygn:hygiene iqf:frozen iws:wrapped jce:juice
    misc:other mlk:milk mlt:multi mneral:mineral mnrl:mineral mw:microwave mx:mix mxs:mixes oj:orange_juice pk:pack
    pkg:packaged pkld:pickled plstc:plastic pnt:peanut prem:premium pwdr:powder refrgratd:refrigerated reg:regular
    rts:ready-to-serve sald:salad sft:soft sgl:single sherbts:sherbets sndwch:sandwich sngl:single specilaty:specialty
    sply:supplies sprd:spread srv:serve ss:single-serve sv:serve sw:sweet sweetners:sweeteners tiss:tissue trsh:trash
    veg:vegetables wate:water whl:whole whlsm:wholesome wt:weight wtr:water beeralemalt:beer,_ale_and_malt
    saucessalsapicantee:sauces_and_salsa
"""
_EXPANSIONS = dict(entry.replace("_", " ").split(":") for entry in _ABBREVIATIONS.split())
_FIELD_WIDTH = 29


def _expand_abbreviations(text: str) -> str:
    return re.sub("[a-z]+", lambda word: _EXPANSIONS.get(word[0], word[0]), " ".join(text.lower().split()))


def build_title(category: str, product_type: str, size: str, brand: str) -> str:
    """Returns "Product type, size (brand)", prefixed with `category` if `product_type` shares no word with it."""
    if len(product_type) >= _FIELD_WIDTH:  # The source field is truncated, probably mid-word.
        product_type = re.sub(r"\W+(\w{1,3}|INCL\w*|EXCP)?\W*$", "", product_type)
    name = _expand_abbreviations(product_type.split("(")[0] or product_type)
    category_name = _expand_abbreviations(re.split("/| - ", category)[0])
    if not any(word[:4] in name for word in re.findall("[a-z]{3,}", category_name)):
        name = f"{category_name}: {name}"
    return f"{name.capitalize()}{size and ', ' + ' '.join(size.lower().split())} ({brand})"
