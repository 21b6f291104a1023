import { listOwnFiles, readOwnFile } from "../program/own-files.ts";
import { allows, type Exchange, send } from "./exchange.ts";

const files = [
  ["", "public/index.html", "text/html; charset=utf-8"],
  ["assets/main.js", "dist/console/main.js", "text/javascript; charset=utf-8"],
  ["assets/icon.svg", "public/icon.svg", "image/svg+xml"],
] as const;

const securityHeaders = {
  "Content-Security-Policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
  "Referrer-Policy": "no-referrer",
  "X-Content-Type-Options": "nosniff",
};

/** The console's files by path, each with its handler. */
export function consoleRoutes(
  basePath: string,
): Map<string, (exchange: Exchange) => Promise<void>> {
  const styles = listOwnFiles("public")
    .filter((name) => name.endsWith(".css"))
    .map((name) => [`assets/${name}`, `public/${name}`, "text/css; charset=utf-8"] as const);
  return new Map(
    [...files, ...styles].map(([path, file, type]) => {
      const body = readOwnFile(file).replaceAll('"/assets/', `"${basePath}/assets/`);
      const serve = async (exchange: Exchange): Promise<void> => {
        if (allows(exchange, ["GET", "HEAD"]))
          send(exchange.response, 200, body, { "Content-Type": type, ...securityHeaders });
      };
      return [path, serve];
    }),
  );
}
