-- name: get_status
SELECT * FROM recsys.status();

-- name: list_problems
SELECT * FROM recsys.problems(%(max_age)s::interval, %(max_lag)s::interval, %(max_silence)s::interval);
