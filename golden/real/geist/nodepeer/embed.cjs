// Embeds texts with the libraries and settings that Geist's Node version uses.
//
//   node embed.cjs tokens|vectors MODEL_DIR   reads a JSON list of texts, prints a list of results
//   node embed.cjs hook MODEL_DIR             does "vectors" in a second process, as a prompt hook does
const { readFileSync } = require("node:fs");
const [mode, dir] = process.argv.slice(2);

async function main() {
  if (mode === "hook") {
    const worker = require("node:child_process").spawnSync(process.execPath, [__filename, "vectors", dir], { stdio: "inherit" });
    process.exitCode = worker.status;
    return;
  }
  const { Tokenizer } = require("@huggingface/tokenizers");
  const json = (path) => JSON.parse(readFileSync(path, "utf8"));
  const tokenizer = new Tokenizer(json(`${dir}/tokenizer.json`), json(`${dir}/tokenizer_config.json`));
  const tokens = json(0).map((text) => {
    const { ids } = tokenizer.encode(text);
    return ids.length > 512 ? [...ids.slice(0, 511), ids.at(-1)] : ids;
  });
  console.log(JSON.stringify(mode === "tokens" ? tokens : await vectors(tokens)));
}

async function vectors(tokens) {
  const { InferenceSession, Tensor } = require("onnxruntime-node");
  const session = await InferenceSession.create(`${dir}/model_quantized.onnx`, { intraOpNumThreads: 2, interOpNumThreads: 1 });
  const results = [];
  for (const ids of tokens) {
    const tensor = (value) => new Tensor("int64", BigInt64Array.from(ids, (id) => BigInt(value(id))), [1, ids.length]);
    const output = await session.run({ input_ids: tensor((id) => id), attention_mask: tensor(() => 1), token_type_ids: tensor(() => 0) });
    const states = output.last_hidden_state.data;
    const sum = new Float64Array(384);
    for (let i = 0; i < states.length; i++) sum[i % 384] += states[i];
    const length = Math.hypot(...sum);
    results.push(Array.from(sum, (value) => value / length));
  }
  return results;
}

main();
