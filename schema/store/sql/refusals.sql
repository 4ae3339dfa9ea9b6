-- A file that is being written holds one process, whose key is 1.

-- name: insert_refusal
INSERT INTO Failure (processKey, gpuKey, time, memoryKind, bytes, deviceFreeBytes, api, error, stack, threadId,
                     eventOrder, purpose, name, perThreadBytes, work)
VALUES (1, :gpuKey, :time, :memoryKind, :bytes, :deviceFreeBytes, :api, :error, :stack, :threadId, :eventOrder,
        :purpose, :name, :perThreadBytes, :work)

-- name: mark_attempts
UPDATE Failure SET attemptOf = :attemptOf
WHERE _id_ IN (SELECT _id_ FROM Failure WHERE threadId = :threadId ORDER BY _id_ DESC LIMIT :limit) AND attemptOf = 0

-- name: select_later_refusals
SELECT _id_, eventOrder, time, count, gpuKey, memoryKind, purpose, api, error, attemptOf <> 0 AS isAttempt, stack,
       name, manySites
FROM Failure ORDER BY _id_ LIMIT -1 OFFSET :offset

-- name: select_refusal_order
SELECT eventOrder FROM Failure ORDER BY _id_ LIMIT 1 OFFSET :offset

-- name: delete_refusals
DELETE FROM Failure WHERE _id_ BETWEEN :firstId AND :lastId

-- name: update_refusal_count
UPDATE Failure SET count = :count, manySites = :manySites WHERE _id_ = :id

-- name: delete_stray_layouts
DELETE FROM CacheAtFailure
WHERE processKey = 1 AND eventOrder >= :firstOrder AND eventOrder NOT IN (SELECT eventOrder FROM Failure)

-- name: delete_stray_fragmenting_sites
DELETE FROM PinAtFailure
WHERE processKey = 1 AND eventOrder >= :firstOrder AND eventOrder NOT IN (SELECT eventOrder FROM Failure)

-- name: delete_stray_neighbours
-- Neighbours are stored before their refusal, so those after the last one that was folded may still await theirs.
DELETE FROM Neighbour
WHERE processKey = 1 AND gpuKey = :gpuKey AND time BETWEEN :firstTime AND :lastTime
  AND time NOT IN (SELECT time FROM Failure WHERE gpuKey = :gpuKey)

-- name: delete_stray_parts
-- A refusal uses the latest snapshot of the footprint up to its own event. Snapshots before :firstMoment belong to
-- refusals that are never folded.
DELETE FROM FootprintPart WHERE processKey = 1 AND gpuKey = :gpuKey AND moment >= :firstMoment AND moment NOT IN (
  SELECT coalesce((SELECT max(moment) FROM FootprintPart
                   WHERE processKey = 1 AND gpuKey = :gpuKey AND moment <= f.eventOrder), 0)
  FROM Failure f WHERE f.gpuKey = :gpuKey AND f.eventOrder >= :firstMoment)
