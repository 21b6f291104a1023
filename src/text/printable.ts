// Control characters, and the marks that reorder text on a screen.
export const unprintable = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/u;

/** Text with everything that a terminal would act on written as an escape. It leaves JSON valid. */
export function printable(text: string): string {
  return text.replace(
    new RegExp(unprintable, "gu"),
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}
