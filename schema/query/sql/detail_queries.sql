-- name: select_feature
SELECT 1 AS found FROM Feature WHERE processKey = :processKey AND feature = :feature

-- name: select_block_uses
SELECT allocOrder, firstOrder, lastOrder, how FROM BlockUse WHERE processKey = :processKey ORDER BY allocOrder

-- name: select_pinned_requests
SELECT allocOrder, bytes FROM PinnedRequest WHERE processKey = :processKey

-- name: select_migrations
SELECT time, address, amount, kind FROM Migration WHERE processKey = :processKey ORDER BY time

-- name: select_invalid_frees
SELECT stack, eventOrder, time, address, coalesce((SELECT value FROM StringTable WHERE _id_ = api), '') AS api, count
FROM InvalidFree WHERE processKey = :processKey ORDER BY eventOrder

-- name: select_former_block
SELECT address, bytes, allocStack, freeStack, api, freeOrder FROM CUPTI_ACTIVITY_KIND_MEMORY
WHERE processKey = :processKey AND allocOrder < :eventOrder AND address <= :address AND :address - address < bytes
ORDER BY _id_ DESC LIMIT 1
