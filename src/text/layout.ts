import { printable } from "./printable.ts";

/** The columns of a screen. */
export const width = 100;

/** Lines of columns. Users' text is escaped here, so no caller can forget to. */
export function table(rows: readonly (readonly string[])[]): string[] {
  const cells = rows.map((row) => row.map(printable));
  const widths = (cells[0] ?? []).map((_, column) =>
    Math.max(...cells.map((row) => row[column]?.length ?? 0)),
  );
  return cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join("  ")
      .trimEnd(),
  );
}

/** A heading and its rows, less the columns in which no row has a value. Other gaps get `blank`. */
export function filledColumns<Cell>(
  heading: readonly string[],
  rows: readonly (readonly (Cell | null | undefined)[])[],
  blank: Cell,
): [heading: string[], ...rows: Cell[][]] {
  const hasValue = heading.map((_, column) => rows.some((row) => row[column]));
  const isKept = (_: unknown, column: number): boolean => hasValue[column] === true;
  return [
    heading.filter(isKept),
    ...rows.map((row) => row.filter(isKept).map((cell) => cell ?? blank)),
  ];
}

/** A table under a heading, without its empty columns. Without rows it has no lines. */
export function headedTable(
  heading: readonly string[],
  rows: readonly (readonly (string | null | undefined)[])[],
): string[] {
  return rows.length > 0 ? table(filledColumns(heading, rows, "-")) : [];
}

/** Lines of escaped, wrapped text behind a label. A quoted curl or install command stays whole, so that it can be pasted. */
export function paragraph(label: string, text: string): string[] {
  // Escaped text holds no control character, so one can stand for the spaces that must not break.
  const glued = printable(text).replace(/`(curl|sudo install) [^`]*`/g, (code) =>
    code.replaceAll(" ", "\0"),
  );
  const lines =
    glued.match(new RegExp(`\\S.{0,${width - label.length - 1}}(?= |$)|\\S+`, "g")) ?? [];
  return lines.map(
    (line, index) => (index === 0 ? label : " ".repeat(label.length)) + line.replaceAll("\0", " "),
  );
}
