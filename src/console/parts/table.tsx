import type { ComponentChildren, JSX } from "preact";
import { Unbroken } from "./text.tsx";

/** A row, with its cells by the titles of their columns. The key keeps focus and selection on it while others come and go. */
export interface Row {
  key: string;
  cells: Record<string, ComponentChildren>;
}

/** A table that becomes a list of labelled rows at phone width. A column that is empty in every row is left out. */
export function Table({ rows }: { rows: readonly Row[] }): JSX.Element {
  const columns = Object.keys(rows[0]?.cells ?? {}).filter((column) =>
    rows.some(({ cells }) => cells[column]),
  );
  return (
    <table>
      <thead>
        <tr>
          {columns.map((column) => (
            <th key={column} scope="col">
              {column}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map(({ key, cells }) => (
          <tr key={key}>
            {columns.map((column) => (
              <td key={column} data-label={column}>
                <div>
                  <Unbroken text={cells[column] || "–"} />
                </div>
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
