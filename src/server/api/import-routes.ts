import { importAnswerSchema, importBatchSchema } from "../../api/import-batch.ts";
import { authorOf } from "../../fleet/keyring.ts";
import { importTokens } from "../../service/importer.ts";
import { callerOf } from "../caller.ts";
import { json, problems, type Routes, security } from "./routing.ts";

/** Taking in tokens that a client has read from another server. */
export function addImportRoutes({ api, service }: Routes): void {
  api.openapi(
    {
      method: "post",
      path: "/api/v1/imports",
      summary: "Import tokens, and overwrite none. Needs a team's key or the admin's",
      security,
      request: { body: { ...json("A batch", importBatchSchema), required: true } },
      responses: { 200: json("A verdict for each token", importAnswerSchema), ...problems },
    },
    async (context) => {
      const { keyring, settings } = service;
      const {
        tokens,
        owner,
        labels = {},
        reason,
        pin = false,
        dryRun = false,
      } = context.req.valid("json");
      const caller = { ...callerOf(context.env.incoming, settings), reason };
      const holder = await keyring.require(caller, "importing tokens");
      const tags = { labels, owner: await keyring.ownerFor(holder, owner) };
      const order = { author: authorOf(caller, holder), holder, tags, pin, dryRun };
      return context.json({ results: await importTokens(service, tokens, order) }, 200);
    },
  );
}
