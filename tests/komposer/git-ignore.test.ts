import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, it } from "node:test";
import { gather } from "../../src/komposer/push.ts";
import { folderWith, gitRepository, writeFiles } from "./git-support.ts";

const emptyFiles = (folder, names) => Object.fromEntries(names.split(" ").map((name) => [`${folder}/${name}`, ""]));

describe("what ork push gathers", () => {
  it("is what Git would add, by the rules of the folder, those above it and those below", async () => {
    const folder = "apps/[web]";
    const repository = gitRepository({
      ".gitignore": "*.env\n!sample.env\nbuild/\n/top\napps/*/local.*\nlogs/**\n",
      "apps/.gitignore": "*.pem\r\n",
      [`${folder}/.gitignore`]: "/here\n!public.pem\nkeys/*\n!keys/README\n\\#odd\n",
      [`${folder}/deep/.gitignore`]: "!build/\nnotes\n",
      ...emptyFiles(
        folder,
        "katalog.yaml prod.env sample.env Prod.ENV top local.yaml a.pem public.pem here #odd notes",
      ),
      ...emptyFiles(folder, "build/a build/sample.env keys/a keys/README logs/a"),
      ...emptyFiles(`${folder}/deep`, "here notes build/a build/b.env local.yaml"),
    });
    writeFiles(repository.path, { ".git/info/exclude": "mine\n", [`${folder}/mine`]: "", "../.gitignore": "notes\n" });
    repository.git("add", "--all");
    const added = repository.git("-C", folder, "ls-files").split("\n").filter((name) => !name.endsWith(".gitignore"));
    const { files, leftOut } = await gather(join(repository.path, folder, "katalog.yaml"));
    assert.deepEqual([...files.keys()], added);
    assert.equal(added.length, 11);
    assert.equal(leftOut.find(({ path }) => path === "prod.env").reason, 'it is ignored by "../../.gitignore"');
  });

  it("lacks what is ignored outside a repository too, and links to it, but not an ignored folder that is named", async () => {
    const root = folderWith({
      ".gitignore": "dist/\nprivate/\n",
      ...emptyFiles("dist", "katalog.yaml crd.yaml private/key"),
      "dist/key": { link: "private/key" },
    });
    const { files, leftOut } = await gather(join(root, "dist/katalog.yaml"));
    assert.deepEqual([...files.keys()], ["crd.yaml", "katalog.yaml"]);
    assert.deepEqual(leftOut, [
      { path: "key", reason: 'it is a link to what is ignored by "../.gitignore"' },
      { path: "private", reason: 'it is ignored by "../.gitignore"' },
    ]);
  });
});
