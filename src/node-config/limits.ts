/** Every bound on the work that a node's configuration can cause. */
export const limits = {
  fileBytes: 1024 * 1024,
  /** For one file inside another, once unpacked. */
  embeddedBytes: 128 * 1024,
  /** For units, containers, embedded files and references to files, each. */
  parts: 100,
  yamlAliases: 200,
  yamlDepth: 64,
  /** The text that variables and referenced files may add up to. */
  expandedCharacters: 2 * 1024 * 1024,
  /** What looking for one file on disk counts as, of those characters. */
  lookupCharacters: 1024,
  /** Enough of a file to tell a program from text. */
  headBytes: 512,
  /** Shells, scripts and containers around etcd. */
  wrappers: 8,
  /** The names of one node that are compared with etcd's own. */
  spellChecks: 300,
  faults: 100,
} as const;
