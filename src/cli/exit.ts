/** The exit codes of every command. */
export const exitCodes = { fine: 0, actionNeeded: 1, wrongUsage: 2 } as const;

/** The command line or a variable is wrong, and nothing was done. */
export class UsageError extends Error {}
