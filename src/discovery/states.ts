/** The states of a token, in the order that lists show them. */
export const tokenStates = ["forming", "complete", "unused", "rotated", "expired"] as const;
export type TokenState = (typeof tokenStates)[number];
