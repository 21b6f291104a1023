import { posix } from "node:path";
import { isSettled } from "./deferred.ts";
import type { Launch } from "./launch.ts";

/** Where this machine has a path that etcd sees, or null if the files do not settle it. */
export function hostPath(
  path: string,
  { workingDirectory, mounts }: Pick<Launch, "workingDirectory" | "mounts">,
): string | null {
  const written = posix.isAbsolute(path) ? path : `${workingDirectory ?? "."}/${path}`;
  // A `$` is a variable that nothing expands, which was hardly meant as a folder's name.
  if (!posix.isAbsolute(written) || !isSettled(written) || written.includes("$")) return null;
  const absolute = posix.resolve(written);
  if (mounts === null) return absolute;
  const [mount] = mounts
    .filter(({ target }) => posix.isAbsolute(target))
    .map(({ target, host }) => ({ host, rest: posix.relative(target, absolute) }))
    .filter(({ rest }) => rest !== ".." && !rest.startsWith("../"))
    .reverse()
    .sort((a, b) => a.rest.length - b.rest.length);
  return mount?.host && isSettled(mount.host) ? posix.resolve(mount.host, mount.rest) : null;
}
