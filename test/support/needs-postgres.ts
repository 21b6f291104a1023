import { beforeEach, inject } from "vitest";

beforeEach(({ skip }) => {
  if (!inject("postgresUrl") && process.env.CI !== "true") skip();
});
