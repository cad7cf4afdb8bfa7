-- Shared SQL text. `recsys migrate` substitutes each fragment for the placeholder %(its_name)s.
-- recsys/schema/sources.py derives these from first_arguments and later_arguments:
--   list_arguments           Both, as a parameter list.
--   list_argument_types      Their types. list_argument_columns has their names and types.
--   pass_list_arguments      Passes each by name. pass_overridden_list_arguments prefers the record "overrides".
-- item_columns lists the columns of items that a load, a sync or a batch writes.
-- ingest_payload lists the fields of _ingest_row that the ingest step passes through unchanged.
-- embedding_sum and embedding_dot_product are unrolled, because unnest takes up to three times as long.
--
-- To add an argument to every list, append it to later_arguments, list_arguments_help and the type _list_request,
-- assign it in ranking/request.sql, and add it to ListOptions in recsys/client/list_options.py.

-- name: first_arguments
n integer DEFAULT 10,
category text DEFAULT NULL,
tag text DEFAULT NULL,
exclude text[] DEFAULT NULL,
include_owned boolean DEFAULT FALSE,
fallback boolean DEFAULT TRUE,
min_price numeric DEFAULT NULL,
max_price numeric DEFAULT NULL,
max_per_category integer DEFAULT NULL

-- name: later_arguments
among text[] DEFAULT NULL,
categories text[] DEFAULT NULL,
tags text[] DEFAULT NULL,
skip integer DEFAULT 0,
placement text DEFAULT NULL

-- name: list_arguments_help
Returns up to n rows after the first skip. Filters: category, any of categories, tag, all of tags, min_price,
max_price, max_per_category, among (allowed ids) and exclude. include_owned allows items that the customer has bought
or rated. fallback fills a short list from other sources. placement selects the experiment that sets the method.

-- name: item_columns
title, category, other_categories, tags, creator, group_id, price, available, url, image_url, is_charge

-- name: ingest_payload
row_no, item_id, source, happened_at, is_live, quantity, amount, currency, rating, event_kind, parent_item_id, fields

-- name: embedding_sum
sum(seed_weight * embedding[1]), sum(seed_weight * embedding[2]), sum(seed_weight * embedding[3]),
sum(seed_weight * embedding[4]), sum(seed_weight * embedding[5]), sum(seed_weight * embedding[6]),
sum(seed_weight * embedding[7]), sum(seed_weight * embedding[8]), sum(seed_weight * embedding[9]),
sum(seed_weight * embedding[10]), sum(seed_weight * embedding[11]), sum(seed_weight * embedding[12]),
sum(seed_weight * embedding[13]), sum(seed_weight * embedding[14]), sum(seed_weight * embedding[15]),
sum(seed_weight * embedding[16]), sum(seed_weight * embedding[17]), sum(seed_weight * embedding[18]),
sum(seed_weight * embedding[19]), sum(seed_weight * embedding[20]), sum(seed_weight * embedding[21]),
sum(seed_weight * embedding[22]), sum(seed_weight * embedding[23]), sum(seed_weight * embedding[24]),
sum(seed_weight * embedding[25]), sum(seed_weight * embedding[26]), sum(seed_weight * embedding[27]),
sum(seed_weight * embedding[28]), sum(seed_weight * embedding[29]), sum(seed_weight * embedding[30]),
sum(seed_weight * embedding[31]), sum(seed_weight * embedding[32]), sum(seed_weight * embedding[33]),
sum(seed_weight * embedding[34]), sum(seed_weight * embedding[35]), sum(seed_weight * embedding[36]),
sum(seed_weight * embedding[37]), sum(seed_weight * embedding[38]), sum(seed_weight * embedding[39]),
sum(seed_weight * embedding[40]), sum(seed_weight * embedding[41]), sum(seed_weight * embedding[42]),
sum(seed_weight * embedding[43]), sum(seed_weight * embedding[44]), sum(seed_weight * embedding[45]),
sum(seed_weight * embedding[46]), sum(seed_weight * embedding[47]), sum(seed_weight * embedding[48]),
sum(seed_weight * embedding[49]), sum(seed_weight * embedding[50]), sum(seed_weight * embedding[51]),
sum(seed_weight * embedding[52]), sum(seed_weight * embedding[53]), sum(seed_weight * embedding[54]),
sum(seed_weight * embedding[55]), sum(seed_weight * embedding[56]), sum(seed_weight * embedding[57]),
sum(seed_weight * embedding[58]), sum(seed_weight * embedding[59]), sum(seed_weight * embedding[60]),
sum(seed_weight * embedding[61]), sum(seed_weight * embedding[62]), sum(seed_weight * embedding[63]),
sum(seed_weight * embedding[64])

-- name: embedding_dot_product
profile_vector[1] * embedding[1] + profile_vector[2] * embedding[2] + profile_vector[3] * embedding[3]
+ profile_vector[4] * embedding[4] + profile_vector[5] * embedding[5] + profile_vector[6] * embedding[6]
+ profile_vector[7] * embedding[7] + profile_vector[8] * embedding[8] + profile_vector[9] * embedding[9]
+ profile_vector[10] * embedding[10] + profile_vector[11] * embedding[11] + profile_vector[12] * embedding[12]
+ profile_vector[13] * embedding[13] + profile_vector[14] * embedding[14] + profile_vector[15] * embedding[15]
+ profile_vector[16] * embedding[16] + profile_vector[17] * embedding[17] + profile_vector[18] * embedding[18]
+ profile_vector[19] * embedding[19] + profile_vector[20] * embedding[20] + profile_vector[21] * embedding[21]
+ profile_vector[22] * embedding[22] + profile_vector[23] * embedding[23] + profile_vector[24] * embedding[24]
+ profile_vector[25] * embedding[25] + profile_vector[26] * embedding[26] + profile_vector[27] * embedding[27]
+ profile_vector[28] * embedding[28] + profile_vector[29] * embedding[29] + profile_vector[30] * embedding[30]
+ profile_vector[31] * embedding[31] + profile_vector[32] * embedding[32] + profile_vector[33] * embedding[33]
+ profile_vector[34] * embedding[34] + profile_vector[35] * embedding[35] + profile_vector[36] * embedding[36]
+ profile_vector[37] * embedding[37] + profile_vector[38] * embedding[38] + profile_vector[39] * embedding[39]
+ profile_vector[40] * embedding[40] + profile_vector[41] * embedding[41] + profile_vector[42] * embedding[42]
+ profile_vector[43] * embedding[43] + profile_vector[44] * embedding[44] + profile_vector[45] * embedding[45]
+ profile_vector[46] * embedding[46] + profile_vector[47] * embedding[47] + profile_vector[48] * embedding[48]
+ profile_vector[49] * embedding[49] + profile_vector[50] * embedding[50] + profile_vector[51] * embedding[51]
+ profile_vector[52] * embedding[52] + profile_vector[53] * embedding[53] + profile_vector[54] * embedding[54]
+ profile_vector[55] * embedding[55] + profile_vector[56] * embedding[56] + profile_vector[57] * embedding[57]
+ profile_vector[58] * embedding[58] + profile_vector[59] * embedding[59] + profile_vector[60] * embedding[60]
+ profile_vector[61] * embedding[61] + profile_vector[62] * embedding[62] + profile_vector[63] * embedding[63]
+ profile_vector[64] * embedding[64]
