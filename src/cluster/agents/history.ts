// How much history a cluster keeps, for the agent that sees to it and for those who show it.

/** In milliseconds, for a cluster that agents founded. */
export const usualHistory = 10 * 3_600_000;

/** Whether etcd's own flags say what is compacted. A retention of 0 counts too: it says that nothing is. */
export function compactsItself(settings: ReadonlyMap<string, string>): boolean {
  return (
    settings.has("auto-compaction-retention") || settings.get("auto-compaction-mode") === "revision"
  );
}
