-- name: attach_source
ATTACH :path AS source

-- name: detach_source
DETACH source

-- name: count_source_processes
SELECT count(*) AS count FROM source.Process

-- name: clear_wanted
CREATE TEMP TABLE IF NOT EXISTS wanted (processKey INTEGER);
DELETE FROM temp.wanted;

-- name: insert_wanted
INSERT INTO temp.wanted (processKey)
VALUES (:processKey)

-- name: merge_source
-- Each id of the source is shifted past those that the target uses. An id of 0 means none and must stay 0, hence
-- "x + (x <> 0) * shift". GPUs are matched by UUID.
CREATE TEMP TABLE shift AS SELECT
  (SELECT coalesce(max(_id_), 0) FROM main.StringTable) AS text,
  (SELECT coalesce(max(_id_), 0) FROM main.Process) AS process,
  (SELECT coalesce(max(_id_), 0) FROM main.Module) AS module,
  (SELECT coalesce(max(_id_), 0) FROM main.StackNode) AS node,
  (SELECT coalesce(max(_id_), 0) FROM main.Account) AS account,
  (SELECT coalesce(max(_id_), 0) FROM main.FrameworkBlock) AS pool_block,
  (SELECT coalesce(max(_id_), 0) FROM main.NamedRange) AS span,
  max((SELECT coalesce(max(_id_), 0) FROM main.CUPTI_ACTIVITY_KIND_MEMORY),
      (SELECT coalesce(max(_id_), 0) FROM main.ImportedMemory),
      (SELECT coalesce(max(_id_), 0) FROM main.DriverObject)) AS block;

INSERT OR IGNORE INTO main.Gpu (_id_, uuid, name, capacityBytes)
SELECT NULL, uuid, name, capacityBytes FROM source.Gpu ORDER BY _id_;
CREATE TEMP TABLE gpu_key (old INTEGER PRIMARY KEY, new INTEGER);
INSERT INTO gpu_key (old, new)
SELECT 0, 0 UNION SELECT s._id_, m._id_ FROM source.Gpu s JOIN main.Gpu m USING (uuid);

INSERT INTO main.StringTable (_id_, value)
SELECT _id_ + s.text, value FROM shift s, source.StringTable;

INSERT INTO main.Process (_id_, recordingId, pid, host, rank, program, command, start, recordingStart, end, ended,
  exitStatus, signal, lostEvents, mismatches, maxSize, detailUntil, ringPosition, blocksSeen, work, madeBy,
  firstFormat, coarseUntil, worldSize, localWorldSize, shutdown)
SELECT _id_ + s.process, recordingId, pid, host, rank, program, command, start, recordingStart, end, ended,
       exitStatus, signal, lostEvents, mismatches, maxSize, detailUntil, ringPosition, blocksSeen, work, madeBy,
       firstFormat, coarseUntil, worldSize, localWorldSize, shutdown
FROM shift s, source.Process WHERE _id_ IN temp.wanted;

INSERT INTO main.Notice (processKey, time, isGap, message)
SELECT processKey + s.process, time, isGap, message FROM shift s, source.Notice;

INSERT INTO main.ProcessGpu (processKey, deviceId, gpuKey, kernelLaunches, graphLaunches, shedKernelLaunches,
  shedGraphLaunches, footprintSource, nvmlPid)
SELECT processKey + s.process, deviceId, g.new, kernelLaunches, graphLaunches, shedKernelLaunches,
       shedGraphLaunches, footprintSource, nvmlPid
FROM shift s CROSS JOIN source.ProcessGpu CROSS JOIN gpu_key g ON g.old = gpuKey;

INSERT INTO main.CUPTI_ACTIVITY_KIND_MEMORY (_id_, memoryKind, address, bytes, start, end, allocPC, freePC, processId,
  deviceId, contextId, name, processKey, gpuKey, allocStack, freeStack, streamId, threadId, api, poolId, allocOrder,
  freeOrder, callTime)
SELECT _id_ + s.block, memoryKind, address, bytes, start, end, allocPC, freePC, processId, deviceId, contextId,
       name + (name <> 0) * s.text, processKey + s.process, g.new, allocStack + (allocStack <> 0) * s.node,
       freeStack + (freeStack <> 0) * s.node, streamId, threadId, api + (api <> 0) * s.text, poolId,
       allocOrder, freeOrder, callTime
FROM shift s CROSS JOIN source.CUPTI_ACTIVITY_KIND_MEMORY CROSS JOIN gpu_key g ON g.old = gpuKey;

INSERT INTO main.ImportedMemory (_id_, memoryKind, address, bytes, start, end, allocPC, freePC, processId, deviceId,
  contextId, name, processKey, gpuKey, allocStack, freeStack, streamId, threadId, api, poolId, allocOrder, freeOrder,
  callTime)
SELECT _id_ + s.block, memoryKind, address, bytes, start, end, allocPC, freePC, processId, deviceId, contextId,
       name + (name <> 0) * s.text, processKey + s.process, g.new, allocStack + (allocStack <> 0) * s.node,
       freeStack + (freeStack <> 0) * s.node, streamId, threadId, api + (api <> 0) * s.text, poolId,
       allocOrder, freeOrder, callTime
FROM shift s CROSS JOIN source.ImportedMemory CROSS JOIN gpu_key g ON g.old = gpuKey;

INSERT INTO main.DriverObject (_id_, memoryKind, address, bytes, start, end, allocPC, freePC, processId, deviceId,
  contextId, name, processKey, gpuKey, allocStack, freeStack, streamId, threadId, api, poolId, allocOrder, freeOrder,
  callTime)
SELECT _id_ + s.block, memoryKind, address, bytes, start, end, allocPC, freePC, processId, deviceId, contextId,
       name + (name <> 0) * s.text, processKey + s.process, g.new, allocStack + (allocStack <> 0) * s.node,
       freeStack + (freeStack <> 0) * s.node, streamId, threadId, api + (api <> 0) * s.text, poolId,
       allocOrder, freeOrder, callTime
FROM shift s CROSS JOIN source.DriverObject CROSS JOIN gpu_key g ON g.old = gpuKey;

INSERT INTO main.MemoryPool (processKey, poolId, gpuKey, memoryKind, firstUse, peakReservedBytes)
SELECT processKey + s.process, poolId, g.new, memoryKind, firstUse, peakReservedBytes
FROM shift s CROSS JOIN source.MemoryPool CROSS JOIN gpu_key g ON g.old = gpuKey;

INSERT INTO main.Failure (_id_, processKey, gpuKey, time, memoryKind, bytes, deviceFreeBytes, api, error, stack,
  threadId, eventOrder, purpose, name, perThreadBytes, count, manySites, attemptOf, work)
SELECT NULL, processKey + s.process, g.new, time, memoryKind, bytes, deviceFreeBytes, api + (api <> 0) * s.text,
       error + (error <> 0) * s.text, stack + (stack <> 0) * s.node, threadId, eventOrder, purpose,
       name + (name <> 0) * s.text, perThreadBytes, count, manySites, attemptOf, work
FROM shift s CROSS JOIN source.Failure CROSS JOIN gpu_key g ON g.old = gpuKey;

INSERT INTO main.Neighbour (processKey, gpuKey, time, nvmlPid, bytes)
SELECT processKey + s.process, g.new, time, nvmlPid, bytes
FROM shift s CROSS JOIN source.Neighbour CROSS JOIN gpu_key g ON g.old = gpuKey;

INSERT INTO main.FootprintPart (processKey, gpuKey, moment, place, kind, name, module, contextId, detail, stack,
  bytes, estimated)
SELECT processKey + s.process, g.new, moment, place, kind, name + (name <> 0) * s.text,
       p.module + (p.module <> 0) * s.module, contextId, detail, stack + (stack <> 0) * s.node, bytes, estimated
FROM shift s CROSS JOIN source.FootprintPart p CROSS JOIN gpu_key g ON g.old = gpuKey;

INSERT INTO main.Launch (_id_, processKey, gpuKey, time, name, graphId, gridX, gridY, gridZ, blockX, blockY, blockZ,
  dynamicSharedMemory, contextId, streamId, threadId, correlationId, eventOrder)
SELECT NULL, processKey + s.process, g.new, time, name + (name <> 0) * s.text, graphId, gridX, gridY, gridZ,
       blockX, blockY, blockZ, dynamicSharedMemory, contextId, streamId, threadId, correlationId, eventOrder
FROM shift s CROSS JOIN source.Launch CROSS JOIN gpu_key g ON g.old = gpuKey;

INSERT INTO main.CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL (_id_, start, end, deviceId, contextId, streamId, gridX, gridY,
  gridZ, blockX, blockY, blockZ, correlationId, name, processKey, gpuKey)
SELECT NULL, start, end, deviceId, contextId, streamId, gridX, gridY, gridZ, blockX, blockY, blockZ,
       correlationId, name + (name <> 0) * s.text, processKey + s.process, g.new
FROM shift s CROSS JOIN source.CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL CROSS JOIN gpu_key g ON g.old = gpuKey;

INSERT INTO main.Module (_id_, processKey, path, buildId, loadAddress, resolved)
SELECT _id_ + s.module, processKey + s.process, path, buildId, loadAddress, resolved FROM shift s, source.Module;

INSERT INTO main.StackNode (_id_, parent, module, offset, pc)
SELECT _id_ + s.node, parent + (parent <> 0) * s.node, n.module + (n.module <> 0) * s.module, offset, pc
FROM shift s, source.StackNode n;

INSERT INTO main.Symbol (module, offset, inlineDepth, function, file, line, isCuda)
SELECT y.module + s.module, offset, inlineDepth, function, file, line, isCuda FROM shift s, source.Symbol y;

INSERT INTO main.Account (_id_, processKey, layer, deviceId, gpuKey, liveBytes, liveCount, totalBytes, totalCount,
  peakBytes, peakTime, peakNumber, lastChange, lastAllocation)
SELECT _id_ + s.account, processKey + s.process, layer, deviceId, g.new, liveBytes, liveCount, totalBytes,
       totalCount, peakBytes, peakTime, peakNumber, lastChange, lastAllocation
FROM shift s CROSS JOIN source.Account CROSS JOIN gpu_key g ON g.old = gpuKey;

INSERT INTO main.Site (account, stack, liveBytes, liveCount, totalBytes, totalCount, savedBytes, savedCount,
  peakNumber, churnBytes, churnCount, churnTime, firstWork, lastWork)
SELECT t.account + s.account, stack + (stack <> 0) * s.node, liveBytes, liveCount, totalBytes, totalCount,
       savedBytes, savedCount, peakNumber, churnBytes, churnCount, churnTime, firstWork, lastWork
FROM shift s, source.Site t;

INSERT INTO main.Timeline (account, start, lowBytes, highBytes, lastBytes)
SELECT t.account + s.account, start, lowBytes, highBytes, lastBytes FROM shift s, source.Timeline t;

INSERT INTO main.SiteTimeline (account, stack, start, lowBytes, highBytes, lastBytes)
SELECT t.account + s.account, stack + (stack <> 0) * s.node, start, lowBytes, highBytes, lastBytes
FROM shift s, source.SiteTimeline t;

INSERT INTO main.SiteProgress (account, stack, work, lowBytes, highBytes, lastBytes, time)
SELECT t.account + s.account, stack + (stack <> 0) * s.node, work, lowBytes, highBytes, lastBytes, time
FROM shift s, source.SiteProgress t;

INSERT INTO main.FrameworkBlock (_id_, processKey, gpuKey, deviceId, allocator, pool, address, bytes, start, end,
  stack, threadId, allocOrder, freeOrder, streamId, captureId, label, gradEnabled, paddingBytes)
SELECT _id_ + s.pool_block, processKey + s.process, g.new, deviceId, allocator, pool + (pool <> 0) * s.text, address, bytes,
       start, end, stack + (stack <> 0) * s.node, threadId, allocOrder, freeOrder, streamId, captureId,
       label + (label <> 0) * s.text, gradEnabled, paddingBytes
FROM shift s CROSS JOIN source.FrameworkBlock CROSS JOIN gpu_key g ON g.old = gpuKey;

INSERT INTO main.ModelTensor (processKey, eventOrder, address, bytes, module, name, kind)
SELECT processKey + s.process, eventOrder, address, bytes, t.module + (t.module <> 0) * s.text, name + (name <> 0) * s.text,
       kind
FROM shift s, source.ModelTensor t;

INSERT INTO main.AllocatorSettings (processKey, pool, settings)
SELECT processKey + s.process, pool + (pool <> 0) * s.text, settings + (settings <> 0) * s.text
FROM shift s, source.AllocatorSettings;

INSERT INTO main.Feature (processKey, feature) SELECT processKey + s.process, feature FROM shift s, source.Feature;

INSERT INTO main.BlockUse (processKey, allocOrder, firstOrder, lastOrder, how)
SELECT processKey + s.process, allocOrder, firstOrder, lastOrder, how FROM shift s, source.BlockUse;

INSERT INTO main.PinnedRequest (processKey, allocOrder, bytes)
SELECT processKey + s.process, allocOrder, bytes FROM shift s, source.PinnedRequest;

INSERT INTO main.Migration (processKey, eventOrder, time, address, amount, kind)
SELECT processKey + s.process, eventOrder, time, address, amount, kind FROM shift s, source.Migration;

INSERT INTO main.InvalidFree (processKey, stack, eventOrder, time, address, api, count)
SELECT processKey + s.process, stack + (stack <> 0) * s.node, eventOrder, time, address, api + (api <> 0) * s.text, count
FROM shift s, source.InvalidFree;

INSERT INTO main.CacheSegment (block, requestBytes, stack, streamId, captureId)
SELECT c.block + s.block, requestBytes, stack + (stack <> 0) * s.node, streamId, captureId
FROM shift s, source.CacheSegment c;

INSERT INTO main.SharedBlock (block, token)
SELECT b.block + s.block, token FROM shift s, source.SharedBlock b;

INSERT INTO main.StackSite (stack, site, location)
SELECT stack + s.node, site + s.node, location FROM shift s, source.StackSite;

INSERT INTO main.FrameworkPool (processKey, deviceId, name)
SELECT processKey + s.process, deviceId, name + (name <> 0) * s.text FROM shift s, source.FrameworkPool;

INSERT INTO main.CacheAtFailure (processKey, eventOrder, inUseBytes, idleBytes, largestIdleBytes, isExpandable,
  driverRefusals)
SELECT processKey + s.process, eventOrder, inUseBytes, idleBytes, largestIdleBytes, isExpandable, driverRefusals
FROM shift s, source.CacheAtFailure;

INSERT INTO main.PinAtFailure (processKey, eventOrder, stack, bytes, count, idleBytes)
SELECT processKey + s.process, eventOrder, stack + (stack <> 0) * s.node, bytes, count, idleBytes
FROM shift s, source.PinAtFailure;

INSERT INTO main.NamedRange (_id_, processKey, name, start, end, threadId, startOrder, endOrder, rangeKey)
SELECT _id_ + s.span, processKey + s.process, name + (name <> 0) * s.text, start, end, threadId, startOrder, endOrder,
       rangeKey
FROM shift s, source.NamedRange;

INSERT INTO main.RangeName (processKey, name, count)
SELECT processKey + s.process, name + (name <> 0) * s.text, count FROM shift s, source.RangeName;

INSERT INTO main.RangeUsage (processKey, name, layer, deviceId, peakBytes, netBytes)
SELECT processKey + s.process, name + (name <> 0) * s.text, layer, deviceId, peakBytes, netBytes
FROM shift s, source.RangeUsage;

DROP TABLE temp.shift;
DROP TABLE temp.gpu_key;

-- name: delete_unwanted_rows
DELETE FROM main.Notice WHERE processKey NOT IN (SELECT _id_ FROM main.Process);
DELETE FROM main.ProcessGpu WHERE processKey NOT IN (SELECT _id_ FROM main.Process);
DELETE FROM main.CUPTI_ACTIVITY_KIND_MEMORY WHERE processKey NOT IN (SELECT _id_ FROM main.Process);
DELETE FROM main.ImportedMemory WHERE processKey NOT IN (SELECT _id_ FROM main.Process);
DELETE FROM main.MemoryPool WHERE processKey NOT IN (SELECT _id_ FROM main.Process);
DELETE FROM main.Failure WHERE processKey NOT IN (SELECT _id_ FROM main.Process);
DELETE FROM main.Neighbour WHERE processKey NOT IN (SELECT _id_ FROM main.Process);
DELETE FROM main.FootprintPart WHERE processKey NOT IN (SELECT _id_ FROM main.Process);
DELETE FROM main.Launch WHERE processKey NOT IN (SELECT _id_ FROM main.Process);
DELETE FROM main.CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL WHERE processKey NOT IN (SELECT _id_ FROM main.Process);
DELETE FROM main.Module WHERE processKey NOT IN (SELECT _id_ FROM main.Process);
DELETE FROM main.Account WHERE processKey NOT IN (SELECT _id_ FROM main.Process);
DELETE FROM main.FrameworkBlock WHERE processKey NOT IN (SELECT _id_ FROM main.Process);
DELETE FROM main.FrameworkPool WHERE processKey NOT IN (SELECT _id_ FROM main.Process);
DELETE FROM main.ModelTensor WHERE processKey NOT IN (SELECT _id_ FROM main.Process);
DELETE FROM main.AllocatorSettings WHERE processKey NOT IN (SELECT _id_ FROM main.Process);
DELETE FROM main.Feature WHERE processKey NOT IN (SELECT _id_ FROM main.Process);
DELETE FROM main.BlockUse WHERE processKey NOT IN (SELECT _id_ FROM main.Process);
DELETE FROM main.PinnedRequest WHERE processKey NOT IN (SELECT _id_ FROM main.Process);
DELETE FROM main.Migration WHERE processKey NOT IN (SELECT _id_ FROM main.Process);
DELETE FROM main.InvalidFree WHERE processKey NOT IN (SELECT _id_ FROM main.Process);
DELETE FROM main.CacheAtFailure WHERE processKey NOT IN (SELECT _id_ FROM main.Process);
DELETE FROM main.PinAtFailure WHERE processKey NOT IN (SELECT _id_ FROM main.Process);
DELETE FROM main.NamedRange WHERE processKey NOT IN (SELECT _id_ FROM main.Process);
DELETE FROM main.RangeName WHERE processKey NOT IN (SELECT _id_ FROM main.Process);
DELETE FROM main.RangeUsage WHERE processKey NOT IN (SELECT _id_ FROM main.Process);
DELETE FROM main.StackNode WHERE module <> 0 AND module NOT IN (SELECT _id_ FROM main.Module);
DELETE FROM main.Symbol WHERE module NOT IN (SELECT _id_ FROM main.Module);
DELETE FROM main.Site WHERE account NOT IN (SELECT _id_ FROM main.Account);
DELETE FROM main.Timeline WHERE account NOT IN (SELECT _id_ FROM main.Account);
DELETE FROM main.SiteTimeline WHERE account NOT IN (SELECT _id_ FROM main.Account);
DELETE FROM main.SiteProgress WHERE account NOT IN (SELECT _id_ FROM main.Account);
DELETE FROM main.DriverObject WHERE processKey NOT IN (SELECT _id_ FROM main.Process);
DELETE FROM main.CacheSegment WHERE block NOT IN (SELECT _id_ FROM main.CUPTI_ACTIVITY_KIND_MEMORY);
DELETE FROM main.SharedBlock
WHERE block NOT IN (SELECT _id_ FROM main.CUPTI_ACTIVITY_KIND_MEMORY UNION ALL SELECT _id_ FROM main.ImportedMemory);
DELETE FROM main.StackSite WHERE stack NOT IN (SELECT _id_ FROM main.StackNode);

-- name: copy_summaries
-- Both files have today's format, and so the same columns. The rows of blocks and launches are not copied, which
-- detailUntil tells the reader.
INSERT INTO main.Process SELECT * FROM source.Process;
UPDATE main.Process SET detailUntil = recordingStart;
INSERT INTO main.StringTable SELECT * FROM source.StringTable;
INSERT INTO main.Notice SELECT * FROM source.Notice;
INSERT INTO main.Gpu SELECT * FROM source.Gpu;
INSERT INTO main.ProcessGpu SELECT * FROM source.ProcessGpu;
INSERT INTO main.MemoryPool SELECT * FROM source.MemoryPool;
INSERT INTO main.Failure SELECT * FROM source.Failure;
INSERT INTO main.Neighbour SELECT * FROM source.Neighbour;
INSERT INTO main.FootprintPart SELECT * FROM source.FootprintPart;
INSERT INTO main.Module SELECT * FROM source.Module;
INSERT INTO main.StackNode SELECT * FROM source.StackNode;
INSERT INTO main.Symbol SELECT * FROM source.Symbol;
INSERT INTO main.Account SELECT * FROM source.Account;
INSERT INTO main.Site SELECT * FROM source.Site;
INSERT INTO main.Timeline SELECT * FROM source.Timeline;
INSERT INTO main.SiteProgress SELECT * FROM source.SiteProgress;
INSERT INTO main.FrameworkPool SELECT * FROM source.FrameworkPool;
INSERT INTO main.CacheAtFailure SELECT * FROM source.CacheAtFailure;
INSERT INTO main.PinAtFailure SELECT * FROM source.PinAtFailure;
INSERT INTO main.RangeName SELECT * FROM source.RangeName;
INSERT INTO main.RangeUsage SELECT * FROM source.RangeUsage;
