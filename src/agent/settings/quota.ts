const defaultQuota = 2 * 1024 ** 3;

/** The quota that `--quota-backend-bytes` sets; 0 for none. */
export function quotaOf(setting: string | undefined): number {
  const bytes = Number(setting);
  return Number.isSafeInteger(bytes) && bytes !== 0 ? Math.max(bytes, 0) : defaultQuota;
}
