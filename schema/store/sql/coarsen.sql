-- name: select_old_buckets
SELECT start, lowBytes, highBytes, lastBytes, 0 AS time FROM Timeline WHERE account = :account AND start < :before
       ORDER BY start

-- name: delete_old_buckets
DELETE FROM Timeline WHERE account = :account AND start < :before

-- name: insert_old_bucket
INSERT INTO Timeline (account, start, lowBytes, highBytes, lastBytes)
VALUES (:account, :start, :lowBytes, :highBytes, :lastBytes)

-- name: select_old_site_buckets
SELECT start, lowBytes, highBytes, lastBytes, 0 AS time FROM SiteTimeline WHERE account = :account AND stack = :stack
       AND start < :before
ORDER BY start

-- name: delete_old_site_buckets
DELETE FROM SiteTimeline WHERE account = :account AND stack = :stack AND start < :before

-- name: insert_old_site_bucket
INSERT INTO SiteTimeline (account, stack, start, lowBytes, highBytes, lastBytes)
VALUES (:account, :stack, :start, :lowBytes, :highBytes, :lastBytes)

-- name: select_old_work_buckets
SELECT work AS start, lowBytes, highBytes, lastBytes, time FROM SiteProgress WHERE account = :account AND stack =
       :stack AND work < :before
ORDER BY work

-- name: delete_old_work_buckets
DELETE FROM SiteProgress WHERE account = :account AND stack = :stack AND work < :before

-- name: insert_old_work_bucket
INSERT INTO SiteProgress (account, stack, work, lowBytes, highBytes, lastBytes, time)
VALUES (:account, :stack, :start, :lowBytes, :highBytes, :lastBytes, :time)

-- name: update_coarse_until
UPDATE Process SET coarseUntil = max(coarseUntil, :coarseUntil)
