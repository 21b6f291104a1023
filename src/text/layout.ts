import { printable } from "./printable.ts";

const width = 100;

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
