import type { Access } from "../../etcd/live/access.ts";
import type { Survey } from "../../etcd/live/clusters.ts";
import { isDenied } from "../../etcd/live/failure.ts";
import { request } from "../../etcd/live/request.ts";

/** The client URLs that asked for a user, and are healthy. From 3.6 the status needs one, and /health does not. */
export async function findHealthyUrls({ probes }: Survey, access: Access): Promise<string[]> {
  // A user that was given and refused is a fault to report.
  const asked = (access.user ? [] : probes)
    .filter(({ failure }) => failure !== null && isDenied(new Error(failure)))
    .map(async ({ url }) => {
      const answer = await request(`${new URL(url).origin}/health`, access).catch(() => undefined);
      return answer?.status === 200 ? [url] : [];
    });
  return (await Promise.all(asked)).flat();
}
