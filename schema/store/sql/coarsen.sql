-- name: select_old_buckets
SELECT start, lowBytes, highBytes, lastBytes, 0 FROM Timeline WHERE account = ?1 AND start < ?3 ORDER BY start

-- name: delete_old_buckets
DELETE FROM Timeline WHERE account = ?1 AND start < ?3

-- name: insert_old_bucket
INSERT INTO Timeline VALUES (?1, ?3, ?4, ?5, ?6)

-- name: select_old_site_buckets
SELECT start, lowBytes, highBytes, lastBytes, 0 FROM SiteTimeline WHERE account = ?1 AND stack = ?2 AND start < ?3
ORDER BY start

-- name: delete_old_site_buckets
DELETE FROM SiteTimeline WHERE account = ?1 AND stack = ?2 AND start < ?3

-- name: insert_old_site_bucket
INSERT INTO SiteTimeline VALUES (?1, ?2, ?3, ?4, ?5, ?6)

-- name: select_old_stretches
SELECT work, lowBytes, highBytes, lastBytes, time FROM SiteProgress WHERE account = ?1 AND stack = ?2 AND work < ?3
ORDER BY work

-- name: delete_old_stretches
DELETE FROM SiteProgress WHERE account = ?1 AND stack = ?2 AND work < ?3

-- name: insert_old_stretch
INSERT INTO SiteProgress VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)

-- name: update_coarse_until
UPDATE Process SET coarseUntil = max(coarseUntil, ?)
