// Where a line may end inside an id or an address.

/** A word that may be an id, an address, a node's name or a flag. */
export const wholeWord: RegExp = /^(?=.{4}).*(?:[\d=-]|:\/\/)/;

/** This many letters fit beside a label on a phone. */
export const longPiece = 20;

/** A token in quotes and brackets. Anything longer, such as a secret, fits no phone and may part anywhere. */
export const longestPiece = 36;

/** A word's pieces: those of a URL or a setting, and of a host that is too long. A port stays with the end of its host. */
export function piecesOf(word: string): string[] {
  return word
    .split(/(?<=[/=,])(?!\/)/)
    .flatMap((piece) =>
      piece.length > longPiece ? piece.split(/(?<=\.)(?=[a-z])|(?<=:)(?=[\da-f:]*\])/i) : piece,
    );
}
