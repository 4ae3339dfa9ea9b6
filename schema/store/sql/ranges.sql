-- name: replace_range
INSERT OR REPLACE INTO NamedRange (_id_, processKey, name, start, end, threadId, startOrder, endOrder, rangeKey)
VALUES (:id, 1, :name, :start, :end, :threadId, :startOrder, :endOrder, :rangeKey)

-- name: delete_range
DELETE FROM NamedRange WHERE _id_ = :id

-- name: select_open_ranges
SELECT startOrder, name, start, threadId, rangeKey FROM NamedRange WHERE end = 0

-- name: replace_range_name
INSERT OR REPLACE INTO RangeName (processKey, name, count)
VALUES (1, :name, :count)

-- name: select_range_names
SELECT name, count FROM RangeName WHERE processKey = :processKey

-- name: replace_range_usage
INSERT OR REPLACE INTO RangeUsage (processKey, name, layer, deviceId, peakBytes, netBytes)
VALUES (1, :name, :layer, :deviceId, :peakBytes, :netBytes)

-- name: select_range_usage
SELECT name, layer, deviceId, peakBytes, netBytes FROM RangeUsage WHERE processKey = :processKey
