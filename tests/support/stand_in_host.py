"""A stand-in for GitHub or GitLab, written from their API documentation. It has one pull request, 7."""

import contextlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl

TOKEN, BOT, SOMEONE = "hunter2-hunter2", 41, 99


class StandInHost:
    def __init__(self, service):
        self.service, self.head = service, ""
        self.comments, self.statuses, self.requests = [], [], []
        # Given a request, it may return an answer in place of the usual one.
        self.interfere = lambda request: None

    def add(self, author, text):
        id = max((each["id"] for each in self.comments), default=0) + 1
        who = "user" if self.service == "github" else "author"
        self.comments.append({"id": id, who: author and {"id": author}, "body": text})

    def writes(self):
        return [each.method for each in self.requests if re.search("comments|notes", each.path) and each.json]

    def answer(self, request):
        self.requests.append(request)
        if instead := self.interfere(request):
            return instead
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {}, {"message": f"Bad credentials: {request.headers['Authorization']}"}
        for route, respond in self._routes().items():
            if found := re.fullmatch(route, f"{request.method} {request.path}"):
                return respond(request, *found.groups())
        return 404, {}, {"message": "Not Found"}

    def _routes(self):
        def giving(body, code=200):
            return lambda request: (code, {}, body)

        if self.service == "github":
            repo = "/api/v3/repos/hpc/fleet"
            return {
                "GET /api/v3/user": giving({"message": "Resource not accessible by integration"}, 403),
                "POST /api/graphql": giving({"data": {"viewer": {"databaseId": BOT}}}),
                f"GET {repo}/pulls/7": giving({"head": {"sha": self.head}}),
                f"GET {repo}/issues/7/comments": self._list,
                f"POST {repo}/issues/7/comments": self._create,
                rf"PATCH {repo}/issues/comments/(\d+)": self._edit,
                rf"DELETE {repo}/issues/comments/(\d+)": self._delete,
                rf"POST {repo}/statuses/(\w+)": self._mark,
            }
        repo = "/api/v4/projects/hpc%2Ffleet"
        return {
            "GET /api/v4/user": giving({"id": BOT}),
            f"GET {repo}/merge_requests/7": giving({"sha": self.head}),
            f"GET {repo}/merge_requests/7/notes": self._list,
            f"POST {repo}/merge_requests/7/notes": self._create,
            rf"PUT {repo}/merge_requests/7/notes/(\d+)": self._edit,
            rf"DELETE {repo}/merge_requests/7/notes/(\d+)": self._delete,
            rf"POST {repo}/statuses/(\w+)": self._mark,
        }

    def _list(self, request):
        size, page = min(int(request.query.get("per_page", 20)), 100), int(request.query.get("page", 1))
        listed = self.comments if self.service == "github" else self.comments[::-1]
        more = {"Link": f'<{self.url}/elsewhere>; rel="next"'} if page * size < len(listed) else {}
        return 200, more, listed[(page - 1) * size : page * size]

    def _create(self, request):
        self.add(BOT, request.json["body"])
        return 201, {}, self.comments[-1]

    def _edit(self, request, id):
        [comment] = [each for each in self.comments if each["id"] == int(id)]
        comment["body"] = request.json["body"]
        return 200, {}, comment

    def _delete(self, request, id):
        self.comments = [each for each in self.comments if each["id"] != int(id)]
        return 204, {}, b""

    def _mark(self, request, revision):
        self.statuses.append((revision, request.json["context"], request.json["state"]))
        return 201, {}, {}


@contextlib.contextmanager
def stand_in_host(service):
    host = StandInHost(service)

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            path, _, query = self.path.partition("?")
            request = SimpleNamespace(method=self.command, path=path, headers=self.headers)
            request.query, request.json = dict(parse_qsl(query)), json.loads(sent or "null")
            code, headers, body = host.answer(request)
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            with contextlib.suppress(ConnectionError):
                self.send_response(code)
                for header in (headers | {"Content-Length": len(body)}).items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(body)

        do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = respond

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        host.url = f"http://127.0.0.1:{server.server_port}"
        host.repo = f"{host.url}/hpc/fleet"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield host
        finally:
            server.shutdown()
