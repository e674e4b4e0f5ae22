"""A line completer based on llama.cpp, as a baseline. Usage: complete.py MODEL [PROJECT]

Reads requests {"path", "before"} as JSON lines, and writes the completion of each line as a JSON string. It decodes
greedily with token healing and reuses its KV cache. With PROJECT, snippets retrieved by BM25 precede the prompt.
"""

import json
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import bm25s
import llama_cpp
import numpy as np

# The budget of the file's text, and separately of the snippets: about 768 tokens.
CONTEXT_CHARACTERS = 2700
SNIPPET_LINES, STRIDE_LINES = 20, 10
MAX_NEW_TOKENS = 48


class Decoder:
    def __init__(self, model_path: str):
        thread_count = len(os.sched_getaffinity(0))
        self.llama = llama_cpp.Llama(
            model_path, n_ctx=4096, n_threads=thread_count, n_threads_batch=thread_count, flash_attn=True, verbose=False
        )
        self.token_bytes: list[bytes] = [self.llama.detokenize([token]) for token in range(self.llama.n_vocab())]
        self.tokens_by_bytes = {text: token for token, text in enumerate(self.token_bytes)}
        unsorted_bytes = np.array(self.token_bytes)
        self.sorted_tokens = unsorted_bytes.argsort()
        self.sorted_bytes = unsorted_bytes[self.sorted_tokens]

    def complete_line(self, prompt: str) -> str:
        healing_prefix = re.findall(r"(?: ?\w+| ?[^\s\w]+| )?\Z", prompt[-80:])[0].encode()
        tokens = self.llama.tokenize(prompt.encode().removesuffix(healing_prefix), add_bos=False)[-3900:] or [0]
        cached_tokens = self.llama.input_ids[: self.llama.n_tokens].tolist()
        self.llama.n_tokens = len(os.path.commonprefix([cached_tokens, tokens[:-1]]))
        self.llama.eval(tokens[self.llama.n_tokens :])
        generated = b""
        for _ in range(MAX_NEW_TOKENS):
            token = self.select_token(healing_prefix[len(generated) :])
            generated += self.token_bytes[token]
            if b"\n" in self.token_bytes[token] or not self.token_bytes[token]:
                break
            self.llama.eval([token])
        return generated[len(healing_prefix) :].partition(b"\n")[0].decode(errors="replace")

    def select_token(self, healing_prefix: bytes) -> int:
        """Returns the most probable token that starts with `healing_prefix` or is a prefix of it."""
        logits = np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(self.llama.ctx, -1), [len(self.token_bytes)])
        if not healing_prefix:
            return int(logits.argmax())
        start, end = self.sorted_bytes.searchsorted([healing_prefix, healing_prefix + b"\xff"])
        prefixes = [healing_prefix[:length] for length in range(1, len(healing_prefix))]
        shorter_tokens = [self.tokens_by_bytes[prefix] for prefix in prefixes if prefix in self.tokens_by_bytes]
        allowed = [*self.sorted_tokens[start:end], *shorter_tokens]
        return int(allowed[logits[allowed].argmax()])


@dataclass
class Snippet:
    path: str
    start_line: int
    # Starts STRIDE_LINES after the indexed lines, because the code that follows a match predicts the completion.
    text: str

    def overlaps(self, other: "Snippet") -> bool:
        return self.path == other.path and abs(self.start_line - other.start_line) < SNIPPET_LINES


class Retriever:
    def __init__(self, project: Path):
        self.snippets: list[Snippet] = []
        documents = []
        for file in sorted(filter(Path.is_file, project.rglob("*"))):
            lines = file.read_text("utf-8").splitlines(keepends=True)
            for start_line in range(0, len(lines), STRIDE_LINES):
                documents.append(re.findall(r"\w+", "".join(lines[start_line : start_line + SNIPPET_LINES])))
                text = "".join(lines[start_line + STRIDE_LINES :][:SNIPPET_LINES])
                self.snippets.append(Snippet(str(file.relative_to(project)), start_line, text))
        self.index = bm25s.BM25()
        self.index.index(documents, show_progress=False)

    def retrieve_context(self, path: str, prefix: str) -> str:
        lines = prefix.split("\n")
        query = sorted(set(re.findall(r"\w+", "\n".join(lines[-SNIPPET_LINES:]))))
        # Empty placeholders exclude the lines just above the cursor, which are already in the prompt.
        selected = [Snippet(path, len(lines) - SNIPPET_LINES - offset, "") for offset in (0, STRIDE_LINES)]
        for index in np.argsort(-self.index.get_scores(query))[:100] if query else []:
            candidate = self.snippets[index]
            total_length = sum(len(snippet.text) for snippet in [*selected, candidate])
            if total_length <= CONTEXT_CHARACTERS and not any(map(candidate.overlaps, selected)):
                selected.append(candidate)
        return "".join(snippet.text + "\n" for snippet in reversed(selected) if snippet.text)


def main() -> None:
    decoder = Decoder(sys.argv[1])
    retriever = Retriever(Path(sys.argv[2])) if sys.argv[2:] else None
    window_path, window_start = None, 0
    for request in map(json.loads, sys.stdin):
        path, prefix = request["path"], request["before"]
        # Moving the window invalidates the KV cache, so the window may first grow by a quarter.
        if path != window_path or not window_start <= len(prefix) <= window_start + CONTEXT_CHARACTERS * 5 // 4:
            window_path, window_start = path, prefix.rfind("\n", 0, max(len(prefix) - CONTEXT_CHARACTERS, 0)) + 1
        context = retriever.retrieve_context(path, prefix) if retriever else ""
        print(json.dumps(decoder.complete_line(context + prefix[window_start:])), flush=True)


if __name__ == "__main__":
    main()
