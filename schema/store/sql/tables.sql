-- name: create_tables
-- These are the tables of format 1. A new file goes through the same upgrades as an old one.
-- docs/schema.md explains every table. Times are nanoseconds since the Unix epoch, and an id of 0 means none.
CREATE TABLE StringTable (_id_ INTEGER PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE Process (
  _id_ INTEGER PRIMARY KEY,
  recordingId TEXT NOT NULL UNIQUE,
  pid INTEGER NOT NULL,
  host TEXT NOT NULL,
  rank INTEGER,
  program TEXT NOT NULL,
  command TEXT NOT NULL,
  start INTEGER NOT NULL,
  recordingStart INTEGER NOT NULL,
  end INTEGER NOT NULL,
  ended TEXT NOT NULL DEFAULT 'running',
  exitStatus INTEGER,
  signal INTEGER,
  lostEvents INTEGER NOT NULL DEFAULT 0,
  mismatches INTEGER NOT NULL DEFAULT 0,
  maxSize INTEGER NOT NULL,
  detailUntil INTEGER,
  ringPosition INTEGER NOT NULL DEFAULT 0,
  blocksSeen INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE Notice (
  processKey INTEGER NOT NULL,
  time INTEGER NOT NULL,
  isGap INTEGER NOT NULL,
  message TEXT NOT NULL,
  UNIQUE (processKey, message) ON CONFLICT IGNORE
);

CREATE TABLE Gpu (
  _id_ INTEGER PRIMARY KEY,
  uuid TEXT NOT NULL UNIQUE,
  name TEXT NOT NULL,
  capacityBytes INTEGER NOT NULL
);

CREATE TABLE ProcessGpu (
  processKey INTEGER NOT NULL,
  deviceId INTEGER NOT NULL,
  gpuKey INTEGER NOT NULL,
  kernelLaunches INTEGER NOT NULL DEFAULT 0,
  graphLaunches INTEGER NOT NULL DEFAULT 0,
  shedKernelLaunches INTEGER NOT NULL DEFAULT 0,
  shedGraphLaunches INTEGER NOT NULL DEFAULT 0,
  footprintSource TEXT,
  nvmlPid INTEGER,
  PRIMARY KEY (processKey, deviceId)
);

CREATE TABLE CUPTI_ACTIVITY_KIND_MEMORY (
  _id_ INTEGER PRIMARY KEY,
  memoryKind INTEGER NOT NULL,
  address INTEGER NOT NULL,
  bytes INTEGER NOT NULL,
  start INTEGER NOT NULL,
  end INTEGER NOT NULL,
  allocPC INTEGER NOT NULL,
  freePC INTEGER NOT NULL,
  processId INTEGER NOT NULL,
  deviceId INTEGER NOT NULL,
  contextId INTEGER NOT NULL,
  name INTEGER NOT NULL,
  processKey INTEGER NOT NULL,
  gpuKey INTEGER NOT NULL,
  allocStack INTEGER NOT NULL,
  freeStack INTEGER NOT NULL,
  streamId INTEGER NOT NULL,
  threadId INTEGER NOT NULL,
  api INTEGER NOT NULL,
  poolId INTEGER NOT NULL,
  allocOrder INTEGER NOT NULL,
  freeOrder INTEGER NOT NULL
);

-- The same columns, for memory that another process owns. It stands apart so that no sum over the table
-- above charges it twice.
CREATE TABLE ImportedMemory (
  _id_ INTEGER PRIMARY KEY, memoryKind INTEGER, address INTEGER, bytes INTEGER, start INTEGER, end INTEGER,
  allocPC INTEGER, freePC INTEGER, processId INTEGER, deviceId INTEGER, contextId INTEGER, name INTEGER,
  processKey INTEGER, gpuKey INTEGER, allocStack INTEGER, freeStack INTEGER, streamId INTEGER,
  threadId INTEGER, api INTEGER, poolId INTEGER, allocOrder INTEGER, freeOrder INTEGER
);

CREATE TABLE MemoryPool (
  processKey INTEGER NOT NULL,
  poolId INTEGER NOT NULL,
  gpuKey INTEGER NOT NULL,
  memoryKind INTEGER NOT NULL,
  firstUse INTEGER NOT NULL,
  peakReservedBytes INTEGER NOT NULL,
  PRIMARY KEY (processKey, poolId)
);

CREATE TABLE Failure (
  _id_ INTEGER PRIMARY KEY,
  processKey INTEGER NOT NULL,
  gpuKey INTEGER NOT NULL,
  time INTEGER NOT NULL,
  memoryKind INTEGER NOT NULL,
  bytes INTEGER,
  deviceFreeBytes INTEGER,
  api INTEGER NOT NULL,
  error INTEGER NOT NULL,
  stack INTEGER NOT NULL,
  threadId INTEGER NOT NULL,
  eventOrder INTEGER NOT NULL,
  purpose TEXT NOT NULL,
  name INTEGER NOT NULL,
  perThreadBytes INTEGER NOT NULL
);

CREATE TABLE Neighbour (
  processKey INTEGER NOT NULL,
  gpuKey INTEGER NOT NULL,
  time INTEGER NOT NULL,
  nvmlPid INTEGER NOT NULL,
  bytes INTEGER NOT NULL,
  PRIMARY KEY (processKey, gpuKey, time, nvmlPid)
) WITHOUT ROWID;

-- The moment is -1 for the peak, 0 for the end, and else the eventOrder of a failure. A failure without rows
-- has those of the one before it.
CREATE TABLE FootprintPart (
  processKey INTEGER NOT NULL,
  gpuKey INTEGER NOT NULL,
  moment INTEGER NOT NULL,
  place INTEGER NOT NULL,
  kind TEXT NOT NULL,
  name INTEGER NOT NULL,
  module INTEGER NOT NULL,
  contextId INTEGER NOT NULL,
  detail INTEGER NOT NULL,
  stack INTEGER NOT NULL,
  bytes INTEGER NOT NULL,
  estimated INTEGER NOT NULL,
  PRIMARY KEY (processKey, gpuKey, moment, place)
) WITHOUT ROWID;

CREATE TABLE Launch (
  _id_ INTEGER PRIMARY KEY,
  processKey INTEGER NOT NULL,
  gpuKey INTEGER NOT NULL,
  time INTEGER NOT NULL,
  name INTEGER NOT NULL,
  graphId INTEGER NOT NULL,
  gridX INTEGER NOT NULL, gridY INTEGER NOT NULL, gridZ INTEGER NOT NULL,
  blockX INTEGER NOT NULL, blockY INTEGER NOT NULL, blockZ INTEGER NOT NULL,
  dynamicSharedMemory INTEGER NOT NULL,
  contextId INTEGER NOT NULL,
  streamId INTEGER NOT NULL,
  threadId INTEGER NOT NULL,
  correlationId INTEGER NOT NULL,
  eventOrder INTEGER NOT NULL
);

CREATE TABLE CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL (
  _id_ INTEGER PRIMARY KEY,
  start INTEGER NOT NULL,
  end INTEGER NOT NULL,
  deviceId INTEGER NOT NULL,
  contextId INTEGER NOT NULL,
  streamId INTEGER NOT NULL,
  gridX INTEGER NOT NULL, gridY INTEGER NOT NULL, gridZ INTEGER NOT NULL,
  blockX INTEGER NOT NULL, blockY INTEGER NOT NULL, blockZ INTEGER NOT NULL,
  correlationId INTEGER NOT NULL,
  name INTEGER NOT NULL,
  processKey INTEGER NOT NULL,
  gpuKey INTEGER NOT NULL
);

CREATE TABLE Module (
  _id_ INTEGER PRIMARY KEY,
  processKey INTEGER NOT NULL,
  path TEXT NOT NULL,
  buildId TEXT NOT NULL,
  loadAddress INTEGER NOT NULL,
  resolved INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE StackNode (
  _id_ INTEGER PRIMARY KEY,
  parent INTEGER NOT NULL,
  module INTEGER NOT NULL,
  offset INTEGER NOT NULL,
  pc INTEGER NOT NULL
);

CREATE TABLE Symbol (
  module INTEGER NOT NULL,
  offset INTEGER NOT NULL,
  inlineDepth INTEGER NOT NULL,
  function TEXT,
  file TEXT,
  line INTEGER,
  isCuda INTEGER NOT NULL,
  PRIMARY KEY (module, offset, inlineDepth)
) WITHOUT ROWID;

CREATE TABLE Account (
  _id_ INTEGER PRIMARY KEY,
  processKey INTEGER NOT NULL,
  layer TEXT NOT NULL,
  deviceId INTEGER NOT NULL,
  gpuKey INTEGER NOT NULL,
  liveBytes INTEGER NOT NULL, liveCount INTEGER NOT NULL,
  totalBytes INTEGER NOT NULL, totalCount INTEGER NOT NULL,
  peakBytes INTEGER NOT NULL, peakTime INTEGER NOT NULL, peakNumber INTEGER NOT NULL,
  lastChange INTEGER NOT NULL, lastAllocation INTEGER NOT NULL
);

-- A site's share of the peak is its saved amount where peakNumber is the account's, and else its live amount.
CREATE TABLE Site (
  account INTEGER NOT NULL,
  stack INTEGER NOT NULL,
  liveBytes INTEGER NOT NULL, liveCount INTEGER NOT NULL,
  totalBytes INTEGER NOT NULL, totalCount INTEGER NOT NULL,
  savedBytes INTEGER NOT NULL, savedCount INTEGER NOT NULL, peakNumber INTEGER NOT NULL,
  PRIMARY KEY (account, stack)
) WITHOUT ROWID;

CREATE TABLE Timeline (
  account INTEGER NOT NULL,
  start INTEGER NOT NULL,
  lowBytes INTEGER NOT NULL, highBytes INTEGER NOT NULL, lastBytes INTEGER NOT NULL,
  PRIMARY KEY (account, start)
) WITHOUT ROWID;

CREATE TABLE SiteTimeline (
  account INTEGER NOT NULL,
  stack INTEGER NOT NULL,
  start INTEGER NOT NULL,
  lowBytes INTEGER NOT NULL, highBytes INTEGER NOT NULL, lastBytes INTEGER NOT NULL,
  PRIMARY KEY (account, stack, start)
) WITHOUT ROWID;

-- The rest let the ledger go on after a kill. They are empty in a finished recording.
CREATE TABLE LedgerHold (
  block INTEGER NOT NULL,
  space INTEGER NOT NULL,
  value INTEGER NOT NULL,
  length INTEGER NOT NULL,
  referenceCount INTEGER NOT NULL,
  eventOrder INTEGER NOT NULL,
  blockFlags INTEGER NOT NULL,
  PRIMARY KEY (block, space, value)
) WITHOUT ROWID;

CREATE TABLE LedgerPendingFree (
  threadId INTEGER NOT NULL,
  stack INTEGER NOT NULL,
  space INTEGER NOT NULL,
  value INTEGER NOT NULL,
  holdOrder INTEGER NOT NULL
);

CREATE TABLE LedgerFootprint (
  deviceId INTEGER PRIMARY KEY,
  gpuKey INTEGER NOT NULL,
  source INTEGER NOT NULL,
  otherBytes INTEGER,
  lastChange INTEGER NOT NULL
);

CREATE TABLE LedgerReserve (deviceId INTEGER NOT NULL, poolId INTEGER NOT NULL, bytes INTEGER NOT NULL);

CREATE TABLE LedgerClaim (
  deviceId INTEGER NOT NULL,
  kind INTEGER NOT NULL,
  mostBytes INTEGER NOT NULL,
  leastMib INTEGER NOT NULL,
  name INTEGER NOT NULL,
  stack INTEGER NOT NULL,
  contextId INTEGER NOT NULL,
  detail INTEGER NOT NULL
);

-- name: upgrade_to_format_2
CREATE TABLE FrameworkBlock (
  _id_ INTEGER PRIMARY KEY,
  processKey INTEGER NOT NULL,
  gpuKey INTEGER NOT NULL,
  deviceId INTEGER NOT NULL,
  allocator INTEGER NOT NULL,
  pool INTEGER NOT NULL,
  address INTEGER NOT NULL,
  bytes INTEGER NOT NULL,
  start INTEGER NOT NULL,
  end INTEGER NOT NULL,
  stack INTEGER NOT NULL,
  threadId INTEGER NOT NULL,
  allocOrder INTEGER NOT NULL,
  freeOrder INTEGER NOT NULL
);

CREATE TABLE FrameworkPool (
  processKey INTEGER NOT NULL,
  deviceId INTEGER NOT NULL,
  name INTEGER NOT NULL,
  PRIMARY KEY (processKey, deviceId, name)
) WITHOUT ROWID;

CREATE TABLE CacheAtFailure (
  processKey INTEGER NOT NULL,
  eventOrder INTEGER NOT NULL,
  inUseBytes INTEGER NOT NULL,
  idleBytes INTEGER NOT NULL,
  largestIdleBytes INTEGER NOT NULL,
  isExpandable INTEGER NOT NULL,
  driverRefusals INTEGER NOT NULL,
  PRIMARY KEY (processKey, eventOrder)
) WITHOUT ROWID;

CREATE TABLE PinAtFailure (
  processKey INTEGER NOT NULL,
  eventOrder INTEGER NOT NULL,
  stack INTEGER NOT NULL,
  bytes INTEGER NOT NULL,
  count INTEGER NOT NULL,
  idleBytes INTEGER NOT NULL,
  PRIMARY KEY (processKey, eventOrder, stack)
) WITHOUT ROWID;

CREATE TABLE NamedRange (
  _id_ INTEGER PRIMARY KEY,
  processKey INTEGER NOT NULL,
  name INTEGER NOT NULL,
  start INTEGER NOT NULL,
  end INTEGER NOT NULL,
  threadId INTEGER NOT NULL,
  startOrder INTEGER NOT NULL,
  endOrder INTEGER NOT NULL,
  rangeKey INTEGER NOT NULL
);

CREATE TABLE RangeName (
  processKey INTEGER NOT NULL,
  name INTEGER NOT NULL,
  count INTEGER NOT NULL,
  PRIMARY KEY (processKey, name)
) WITHOUT ROWID;

CREATE TABLE RangeUsage (
  processKey INTEGER NOT NULL,
  name INTEGER NOT NULL,
  layer TEXT NOT NULL,
  deviceId INTEGER NOT NULL,
  peakBytes INTEGER NOT NULL,
  netBytes INTEGER NOT NULL,
  PRIMARY KEY (processKey, name, layer, deviceId)
) WITHOUT ROWID;

CREATE TABLE LedgerSegment (
  address INTEGER PRIMARY KEY,
  bytes INTEGER NOT NULL,
  deviceId INTEGER NOT NULL,
  pool INTEGER NOT NULL,
  isMapping INTEGER NOT NULL
);

-- Graphs, modules, streams and events, with the columns of ImportedMemory.
CREATE TABLE DriverObject (
  _id_ INTEGER PRIMARY KEY, memoryKind INTEGER, address INTEGER, bytes INTEGER, start INTEGER, end INTEGER,
  allocPC INTEGER, freePC INTEGER, processId INTEGER, deviceId INTEGER, contextId INTEGER, name INTEGER,
  processKey INTEGER, gpuKey INTEGER, allocStack INTEGER, freeStack INTEGER, streamId INTEGER,
  threadId INTEGER, api INTEGER, poolId INTEGER, allocOrder INTEGER, freeOrder INTEGER, callTime INTEGER
);

CREATE TABLE SiteProgress (
  account INTEGER NOT NULL,
  stack INTEGER NOT NULL,
  work INTEGER NOT NULL,
  lowBytes INTEGER NOT NULL, highBytes INTEGER NOT NULL, lastBytes INTEGER NOT NULL,
  time INTEGER NOT NULL,
  PRIMARY KEY (account, stack, work)
) WITHOUT ROWID;

ALTER TABLE CUPTI_ACTIVITY_KIND_MEMORY ADD COLUMN callTime INTEGER NOT NULL DEFAULT 0;
ALTER TABLE ImportedMemory ADD COLUMN callTime INTEGER NOT NULL DEFAULT 0;
ALTER TABLE LedgerPendingFree ADD COLUMN began INTEGER NOT NULL DEFAULT 0;
ALTER TABLE Site ADD COLUMN churnBytes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE Site ADD COLUMN churnCount INTEGER NOT NULL DEFAULT 0;
ALTER TABLE Site ADD COLUMN churnTime INTEGER NOT NULL DEFAULT 0;
ALTER TABLE Site ADD COLUMN firstWork INTEGER NOT NULL DEFAULT 0;
ALTER TABLE Site ADD COLUMN lastWork INTEGER NOT NULL DEFAULT 0;
ALTER TABLE Process ADD COLUMN work INTEGER NOT NULL DEFAULT 0;
ALTER TABLE Process ADD COLUMN madeBy TEXT;
ALTER TABLE Process ADD COLUMN firstFormat INTEGER NOT NULL DEFAULT 1;
ALTER TABLE Process ADD COLUMN coarseUntil INTEGER NOT NULL DEFAULT 0;
CREATE INDEX AccountByProcess ON Account (processKey);
CREATE INDEX FailureByProcess ON Failure (processKey);

PRAGMA user_version = 2;

-- name: upgrade_to_format_3
ALTER TABLE Process ADD COLUMN worldSize INTEGER;
ALTER TABLE Process ADD COLUMN localWorldSize INTEGER;

-- A row stands for `count` refusals that are alike, and describes the last of them. They share its stack unless
-- manySites is 1. attemptOf is the eventOrder of the refusal by a cache that followed on the same thread.
ALTER TABLE Failure ADD COLUMN count INTEGER NOT NULL DEFAULT 1;
ALTER TABLE Failure ADD COLUMN manySites INTEGER NOT NULL DEFAULT 0;
ALTER TABLE Failure ADD COLUMN attemptOf INTEGER NOT NULL DEFAULT 0;
ALTER TABLE Failure ADD COLUMN work INTEGER;

ALTER TABLE LedgerSegment ADD COLUMN heapLevel INTEGER NOT NULL DEFAULT 0;

CREATE TABLE LedgerUnmappedSegment (
  address INTEGER PRIMARY KEY,
  bytes INTEGER NOT NULL,
  deviceId INTEGER NOT NULL,
  pool INTEGER NOT NULL,
  isMapping INTEGER NOT NULL,
  heapLevel INTEGER NOT NULL,
  state INTEGER NOT NULL
);

CREATE TABLE LedgerRegion (
  address INTEGER NOT NULL,
  depth INTEGER NOT NULL,
  heapLevel INTEGER NOT NULL,
  PRIMARY KEY (address, depth)
) WITHOUT ROWID;

ALTER TABLE Process ADD COLUMN shutdown INTEGER;
ALTER TABLE FrameworkBlock ADD COLUMN streamId INTEGER NOT NULL DEFAULT 0;
ALTER TABLE FrameworkBlock ADD COLUMN captureId INTEGER NOT NULL DEFAULT 0;
ALTER TABLE FrameworkBlock ADD COLUMN label INTEGER NOT NULL DEFAULT 0;
ALTER TABLE FrameworkBlock ADD COLUMN gradEnabled INTEGER NOT NULL DEFAULT 0;
ALTER TABLE FrameworkBlock ADD COLUMN paddingBytes INTEGER NOT NULL DEFAULT -1;

-- A model's tensors, as they were at its first call. Each lies within the FrameworkBlock that was live at eventOrder.
CREATE TABLE ModelTensor (
  processKey INTEGER NOT NULL,
  eventOrder INTEGER NOT NULL,
  address INTEGER NOT NULL,
  bytes INTEGER NOT NULL,
  module INTEGER NOT NULL,
  name INTEGER NOT NULL,
  kind INTEGER NOT NULL,
  PRIMARY KEY (processKey, eventOrder)
) WITHOUT ROWID;

CREATE TABLE AllocatorSettings (
  processKey INTEGER NOT NULL,
  pool INTEGER NOT NULL,
  settings INTEGER NOT NULL,
  PRIMARY KEY (processKey, pool)
) WITHOUT ROWID;

CREATE TABLE Feature (processKey INTEGER NOT NULL, feature INTEGER NOT NULL, PRIMARY KEY (processKey, feature)) WITHOUT ROWID;

-- These two name a block of the driver's, or of a framework's, by its allocOrder.
CREATE TABLE BlockUse (
  processKey INTEGER NOT NULL,
  allocOrder INTEGER NOT NULL,
  firstOrder INTEGER NOT NULL,
  lastOrder INTEGER NOT NULL,
  how INTEGER NOT NULL,
  PRIMARY KEY (processKey, allocOrder)
) WITHOUT ROWID;

CREATE TABLE PinnedRequest (
  processKey INTEGER NOT NULL,
  allocOrder INTEGER NOT NULL,
  bytes INTEGER NOT NULL,
  PRIMARY KEY (processKey, allocOrder)
) WITHOUT ROWID;

CREATE TABLE Migration (
  processKey INTEGER NOT NULL,
  eventOrder INTEGER NOT NULL,
  time INTEGER NOT NULL,
  address INTEGER NOT NULL,
  amount INTEGER NOT NULL,
  kind INTEGER NOT NULL,
  PRIMARY KEY (processKey, eventOrder)
) WITHOUT ROWID;

-- A row stands for all invalid frees from one stack, and describes the first.
CREATE TABLE InvalidFree (
  processKey INTEGER NOT NULL,
  stack INTEGER NOT NULL,
  eventOrder INTEGER NOT NULL,
  time INTEGER NOT NULL,
  address INTEGER NOT NULL,
  api INTEGER NOT NULL,
  count INTEGER NOT NULL,
  PRIMARY KEY (processKey, stack)
) WITHOUT ROWID;

-- The request for which a cache took a block of the driver's. `block` is a row of CUPTI_ACTIVITY_KIND_MEMORY.
CREATE TABLE CacheSegment (
  block INTEGER PRIMARY KEY,
  requestBytes INTEGER NOT NULL,
  stack INTEGER NOT NULL,
  streamId INTEGER NOT NULL,
  captureId INTEGER NOT NULL
);

-- `block` is a row of CUPTI_ACTIVITY_KIND_MEMORY in the owner, and of ImportedMemory in an importer.
CREATE TABLE SharedBlock (block INTEGER NOT NULL, token INTEGER NOT NULL, PRIMARY KEY (block, token)) WITHOUT ROWID;

-- The command fills this in together with Symbol, so that the views can name and group sites as reports do. `site` is
-- the first stack of the same site.
CREATE TABLE StackSite (stack INTEGER PRIMARY KEY, site INTEGER NOT NULL, location TEXT NOT NULL);

PRAGMA user_version = 3;

-- name: insert_process
INSERT INTO Process (_id_, recordingId, pid, host, rank, program, command, start, recordingStart, end, maxSize,
                     madeBy, firstFormat, worldSize, localWorldSize)
VALUES (1, :recordingId, :pid, :host, :rank, :program, :command, :start, :recordingStart, :recordingStart, :maxSize,
        nullif(:madeBy, ''), 3, :worldSize, :localWorldSize)
