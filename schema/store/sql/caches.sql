-- name: replace_pool_block
INSERT OR REPLACE INTO FrameworkBlock (_id_, processKey, gpuKey, deviceId, allocator, pool, address, bytes, start,
  end, stack, threadId, allocOrder, freeOrder, streamId, captureId, label, gradEnabled, paddingBytes)
VALUES (:id, 1, :gpuKey, :deviceId, :allocator, :pool, :address, :bytes, :start, :end, :stack, :threadId, :allocOrder,
        :freeOrder, :streamId, :captureId, :label, :gradEnabled, :paddingBytes)

-- name: delete_pool_block
DELETE FROM FrameworkBlock WHERE _id_ = :id

-- name: select_live_pool_blocks
SELECT allocOrder, deviceId, allocator, pool, address, bytes, start, stack, threadId, streamId, captureId, label,
       gradEnabled, nullif(paddingBytes, -1) AS paddingBytes
FROM FrameworkBlock WHERE end = 0

-- name: insert_segment
INSERT INTO LedgerSegment (address, bytes, deviceId, pool, isMapping, heapLevel)
VALUES (:address, :bytes, :deviceId, :pool, :isMapping, :heapLevel)

-- name: delete_segment
DELETE FROM LedgerSegment WHERE address = :address

-- name: select_segments
SELECT address, bytes, deviceId, pool, isMapping, heapLevel, 0 AS state FROM LedgerSegment WHERE bytes <> 0

-- name: insert_unmapped_segment
INSERT INTO LedgerUnmappedSegment (address, bytes, deviceId, pool, isMapping, heapLevel, state)
VALUES (:address, :bytes, :deviceId, :pool, :isMapping, :heapLevel, :state)

-- name: delete_unmapped_segment
DELETE FROM LedgerUnmappedSegment WHERE address = :address

-- name: select_unmapped_segments
SELECT address, bytes, deviceId, pool, isMapping, heapLevel, state FROM LedgerUnmappedSegment

-- name: insert_region
INSERT INTO LedgerRegion (address, depth, heapLevel)
VALUES (:address, :depth, :heapLevel)

-- name: delete_regions
DELETE FROM LedgerRegion WHERE address = :address

-- name: select_regions
SELECT address, heapLevel FROM LedgerRegion ORDER BY address, depth

-- name: insert_block_pool
INSERT OR IGNORE INTO FrameworkPool (processKey, deviceId, name)
VALUES (1, :deviceId, :name)

-- name: insert_layout
INSERT OR REPLACE INTO CacheAtFailure (processKey, eventOrder, inUseBytes, idleBytes, largestIdleBytes, isExpandable,
  driverRefusals)
VALUES (1, :eventOrder, :inUseBytes, :idleBytes, :largestIdleBytes, :isExpandable, :driverRefusals)

-- name: insert_pinning_site
INSERT OR REPLACE INTO PinAtFailure (processKey, eventOrder, stack, bytes, count, idleBytes)
VALUES (1, :eventOrder, :stack, :bytes, :count, :idleBytes)
