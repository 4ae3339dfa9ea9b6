-- name: replace_range
INSERT OR REPLACE INTO NamedRange VALUES (?, 1, ?, ?, ?, ?, ?, ?, ?)

-- name: delete_range
DELETE FROM NamedRange WHERE _id_ = ?

-- name: select_open_ranges
SELECT startOrder, name, start, threadId, rangeKey FROM NamedRange WHERE end = 0

-- name: replace_range_name
INSERT OR REPLACE INTO RangeName VALUES (1, ?, ?)

-- name: select_range_names
SELECT name, count FROM RangeName WHERE processKey = ?

-- name: replace_range_usage
INSERT OR REPLACE INTO RangeUsage VALUES (1, ?, ?, ?, ?, ?)

-- name: select_range_usage
SELECT name, layer, deviceId, peakBytes, netBytes FROM RangeUsage WHERE processKey = ?
