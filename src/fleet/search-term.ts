/** The kinds of text that a search finds a token by. */
export const searchFields = ["name", "token", "path", "cluster", "node", "address"] as const;

/** One text that a search finds a token by. */
export interface SearchTerm {
  field: (typeof searchFields)[number];
  text: string;
  /** Whose address it is. */
  node?: string;
}
