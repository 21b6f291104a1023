const mebibyte = 1024 * 1024;

/** What keeps memory and time bounded, whatever the files claim. */
export const limits = {
  /** How much of a file is read at once. */
  windowBytes: mebibyte,
  /** etcd's own default for a request is 1.5 MiB. */
  recordBytes: 128 * mebibyte,
  /** What follows a segment's last record. etcd allocates 64 MB ahead. */
  segmentTailBytes: 1024 * mebibyte,
  fieldsPerMessage: 1024,
  /** One member, or any other small document. */
  documentBytes: 64 * 1024,
  members: 1024,
  /** All entries of one WAL that change the membership. */
  changeBytes: 8 * mebibyte,
  snapshotMarkers: 4096,
  /** The start of a v2 store, where the membership is. */
  storeHeadBytes: 4 * mebibyte,
  /** What is read of a db's tree, each read counting as a sector at least. */
  dbBytes: 32 * mebibyte,
  dbDepth: 32,
  readAttempts: 8,
  rereadDelay: 40,
};
