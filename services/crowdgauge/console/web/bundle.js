// Bundles the console into the directory given as the first argument.

import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const outdir = process.argv[2];

const { metafile } = await build({
  entryPoints: ["src/main.tsx"],
  outdir,
  bundle: true,
  minify: true,
  metafile: true,
  format: "esm",
  target: ["chrome116", "firefox124", "safari17.4"],
  legalComments: "none",
  banner: { js: "/* The bundled libraries' licences are in licences.txt. */" },
});
cpSync("public", outdir, { recursive: true });

const inputPaths = Object.values(metafile.outputs).flatMap((output) => Object.keys(output.inputs));
const packageDirectories = inputPaths.flatMap(
  (path) => path.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? [],
);
const notices = [...new Set(packageDirectories)].sort().map((directory) => {
  const { name, version, license } = JSON.parse(readFileSync(`${directory}/package.json`, "utf8"));
  const file = readdirSync(directory).find((fileName) => /^licen[cs]e/i.test(fileName));
  const text = file ? readFileSync(`${directory}/${file}`, "utf8").trim() : "";
  return `${name} ${version} (${license})\n\n${text}\n`;
});
writeFileSync(`${outdir}/licences.txt`, notices.join(`\n${"-".repeat(80)}\n\n`));
