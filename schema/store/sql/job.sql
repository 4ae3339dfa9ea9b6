-- Statements about a file as a part of a job.

-- name: select_recording_ids
-- Unlike select_processes, this works on every format.
SELECT recordingId FROM Process

-- name: select_stored_processes
SELECT _id_, recordingId, command, ended = 'running' AS isRunning FROM Process

-- name: select_notices_by_prefix
SELECT DISTINCT message FROM Notice WHERE instr(message, :prefix) = 1

-- name: delete_notices_by_prefix
DELETE FROM Notice WHERE instr(message, :prefix) = 1

-- name: update_command
UPDATE Process SET command = :command WHERE _id_ = :id
