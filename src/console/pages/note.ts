const notes = new Map<string, string>();

/** Leaves a note for a token's page, which shows it once. */
export function leaveNote(token: string, text: string): void {
  notes.set(token, text);
}

/** The note for a token's page, if there is one. */
export function takeNote(token: string): string | undefined {
  const note = notes.get(token);
  notes.delete(token);
  return note;
}
