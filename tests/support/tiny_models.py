"""Makes tiny models with random weights, and serves folders of them as the Hugging Face Hub would."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

WORDS = ["[UNK]", "[CLS]", "[SEP]", "cat", "dog", "fish", "bird", "query", "passage", ":", "猫"]
WIDTH, HEADS, LAYERS, POSITIONS = 32, 4, 2, 300


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def write_tokenizer(folder):
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(WORDS)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    tokenizer.enable_truncation(128)
    tokenizer.save(str(folder / "tokenizer.json"))


def write_bert(folder, classifier=False, seed=0, **config):
    """Writes a BERT model as safetensors, and returns its weights by the encoder's names."""
    random, weights = np.random.default_rng(seed), {}

    def add(name, *shape):
        weights[f"{name}.weight"] = random.normal("Norm" in name, 0.2, shape).astype("f4")
        if not name.endswith("_embeddings"):
            weights[f"{name}.bias"] = random.normal(0, 0.1, shape[0]).astype("f4")

    for kind, rows in [("word", len(WORDS)), ("position", POSITIONS), ("token_type", 2)]:
        add(f"embeddings.{kind}_embeddings", rows, WIDTH)
    add("embeddings.LayerNorm", WIDTH)
    for layer in (f"encoder.layer.{index}" for index in range(LAYERS)):
        for part in ("self.query", "self.key", "self.value", "output.dense"):
            add(f"{layer}.attention.{part}", WIDTH, WIDTH)
        add(f"{layer}.attention.output.LayerNorm", WIDTH)
        add(f"{layer}.intermediate.dense", 2 * WIDTH, WIDTH)
        add(f"{layer}.output.dense", WIDTH, 2 * WIDTH)
        add(f"{layer}.output.LayerNorm", WIDTH)
    add("pooler.dense", WIDTH, WIDTH)
    add("classifier", 1, WIDTH)
    write_tokenizer(folder)
    prefix = "bert." if classifier else ""
    stored = {name if "classifier" in name else prefix + name: value for name, value in weights.items()}
    save_file(stored, folder / "model.safetensors")
    sizes = {"hidden_size": WIDTH, "num_attention_heads": HEADS, "num_hidden_layers": LAYERS}
    kind = {
        "model_type": "bert",
        "architectures": ["BertForSequenceClassification" if classifier else "BertModel"],
    }
    write_json(folder / "config.json", kind | sizes | {"max_position_embeddings": POSITIONS} | config)
    return weights


def bert_states(weights, ids, types=0):
    """Computes BERT's last layer in plain numpy, as the reference for a converted model."""

    def dense(x, name):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def normalise(x, name):
        x = (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    rows = {"word": ids, "position": np.arange(len(ids)), "token_type": types}
    x = normalise(sum(weights[f"embeddings.{k}_embeddings.weight"][v] for k, v in rows.items()), "embeddings")
    for layer in (f"encoder.layer.{index}" for index in range(LAYERS)):
        q, k, v = (
            dense(x, f"{layer}.attention.self.{part}").reshape(len(ids), HEADS, -1).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        shares = np.exp(q @ k.swapaxes(1, 2) / (WIDTH / HEADS) ** 0.5)
        context = (shares / shares.sum(-1, keepdims=True) @ v).swapaxes(0, 1).reshape(x.shape)
        x = normalise(x + dense(context, f"{layer}.attention.output.dense"), f"{layer}.attention.output")
        hidden = dense(x, f"{layer}.intermediate.dense")
        gelu = hidden / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (hidden + 0.044715 * hidden**3)))
        x = normalise(x + dense(gelu, f"{layer}.output.dense"), f"{layer}.output")
    return x


def write_graph(folder, input_name="input_ids", external_data=False):
    """Writes an ONNX model whose state for each token is the one-hot vector of that token's input."""
    write_tokenizer(folder)
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", input_name], ["states"])],
        "one-hot",
        [helper.make_tensor_value_info(input_name, TensorProto.INT64, ["texts", "tokens"])],
        [helper.make_tensor_value_info("states", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.eye(WIDTH, dtype="f4"), "table")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    (folder / "onnx").mkdir(exist_ok=True)
    onnx.save(
        model, folder / "onnx/model.onnx", save_as_external_data=external_data, location="model.onnx_data"
    )


class LocalHub(ThreadingHTTPServer):
    """Serves one folder as the model `owner/model`. A path that ends with `failing` gets `status`."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _HubHandler)
        self.folder, self.failing, self.status, self.requests = folder, None, 503, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class _HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path, commit = self.server, self.path.partition("?")[0], "c" * 40
        hub.requests.append(path)
        files = {str(file.relative_to(hub.folder)): file for file in hub.folder.rglob("*") if file.is_file()}
        status, body = 200, b""
        if hub.failing is not None and path.endswith(hub.failing):
            status = hub.status
        elif path.startswith("/api/models/owner/model"):
            siblings = [{"rfilename": name} for name in files]
            body = json.dumps({"id": "owner/model", "sha": commit, "siblings": siblings}).encode()
        elif path.startswith("/owner/model/resolve/") and (file := files.get(path.split("/", 5)[5])):
            body = file.read_bytes()
        else:
            status = 404
        self.send_response(status)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass
