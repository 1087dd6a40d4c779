-- Dropping locks out readers too, so it has a short transaction of its own.
drop index requests_due_at_idx, requests_due_at_idx1, requests_id_idx, requests_id_idx1;
