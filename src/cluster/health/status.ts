/** `down` takes no writes. `unknown` has no known problem, and a member of which nothing is known. */
export const healthStatuses = ["healthy", "degraded", "down", "unknown"] as const;
export type HealthStatus = (typeof healthStatuses)[number];
