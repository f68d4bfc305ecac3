"""Web addresses: credentials, redirects, and servers that are not buckets."""

import base64
import json
import pickle
from urllib.parse import urlsplit

import pytest
import tensorflow as tf
from pipelines import elements, save
from records import flat, numbered, run_python, write

import dataops_records
import tensorflow_dataops as dataops

RECORDS = numbered(20, size=20_000)
SECRETS = {"Authorization": "Bearer SECRET", "X-Api-Key": "SECRET"}


@pytest.fixture
def url(store):
    write(store.bucket / "a", RECORDS)
    return f"{store.address}/b/a"


def read(url):
    """With a request for each record."""
    source = dataops_records.RecordSource(url)
    return [source[number] for number in range(len(source))]


def with_login(url, login="me:SECRET"):
    return url.replace("://", f"://{login}@")


def demand(headers):
    return lambda request: (
        any(request.headers[name] != value for name, value in headers.items())
        and request.reply(401)
    )


def redirect(to, only=""):
    return lambda request: request.path.startswith(only) and request.reply(302, Location=to)


def saw_a_secret(server):
    return "SECRET" in str(server.log) or "authorization" in str(server.log).lower()


def test_a_password_is_sent(store, url):
    pair = base64.b64encode("me:p@ss/é".encode()).decode()
    store.fault = demand({"Authorization": f"Basic {pair}"})
    assert read(with_login(url, "me:p%40ss%2F%C3%A9")) == RECORDS
    with pytest.raises(OSError, match="access is denied.*password.*http_headers") as raised:
        read(with_login(url))
    assert "SECRET" not in str(raised.value)


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.1:{}"])
def test_headers_are_sent_to_their_host(store, url, host):
    store.fault = demand(SECRETS)
    headers = {name: value + "\n" for name, value in SECRETS.items()}
    limits = dataops.configure(http_headers={host.format(store.server_port): headers})
    assert dataops.configure(**limits) == limits and "SECRET" not in str(limits)
    assert read(url) == RECORDS
    dataops.configure(http_headers={"localhost": SECRETS, "127.0.0.1:1": SECRETS})
    store.log.clear()
    with pytest.raises(OSError, match="access is denied"):
        read(url)
    assert not saw_a_secret(store)


@pytest.mark.parametrize(
    "bad",
    [
        "SECRET",
        {"Authorization": "Bearer SECRET"},
        {"https://me:SECRET@a.org/": {}},
        {"a.org": {"X": "SECRET\r\nY: 1"}},
        {"a.org": {"Bearer SECRET": ""}},
        {"a.org": {"X": b"SECRET"}},
    ],
)
def test_bad_headers_are_refused_and_not_quoted(bad):
    with pytest.raises((TypeError, ValueError), match="http_headers") as raised:
        dataops.configure(http_headers=bad)
    assert "SECRET" not in str(raised.value)


def test_headers_stay_out_of_all_that_is_stored(store, url, cache_folder, caplog):
    dataops.configure(http_headers={"127.0.0.1": SECRETS})
    dataset = dataops.load(url, 5)
    iterator = iter(dataset)
    next(iterator)
    handle = tf.data.experimental.to_variant(dataset)
    stored = [save(iterator), tf.raw_ops.DatasetToGraphV2(input_dataset=handle).numpy()]
    stored.append(pickle.dumps([dataops_records.load(url, 5), dataops_records.RecordSource(url)]))
    stored += [file.read_bytes() for file in cache_folder.rglob("*.index")]
    store.fault = lambda request: request.reply(403, str(request.headers))
    with pytest.raises(tf.errors.PermissionDeniedError) as raised:
        list(dataset)
    assert b"SECRET" not in b"".join(stored) + (str(raised.value) + caplog.text).encode()


WORKERS = """
import multiprocessing, os, sys, dataops_records as r
r.configure(http_headers={"127.0.0.1": {"X-Api-Key": "SECRET"}})
source = r.RecordSource(sys.argv[1])
for method in "spawn", "forkserver":
    with multiprocessing.get_context(method).Pool(1) as pool:
        print(int(pool.apply(source.__getitem__, [7])))
print(any("SECRET" in value for value in os.environ.values()))
"""


def test_headers_and_passwords_reach_workers_but_not_the_environment(store, url):
    login = "Basic " + base64.b64encode(b"me:SECRET").decode()
    store.fault = demand({"X-Api-Key": "SECRET", "Authorization": login})
    assert run_python("-c", WORKERS, with_login(url)).split() == ["7", "7", "False"]


def test_the_command_takes_headers_from_the_environment(store, url):
    store.fault = demand(SECRETS)
    environment = {"DATAOPS_HTTP_HEADERS": json.dumps({"127.0.0.1": SECRETS})}
    printed = run_python("-m", "dataops_records", "count", url, "--json", env=environment)
    assert json.loads(printed)["records"] == 20


def test_a_redirect_is_followed_once(store, url, start_server):
    front = start_server()
    front.fault = redirect(url + "?signature=1")
    assert read(f"{front.address}/latest") == RECORDS
    assert len(front.log) == 1 and len(store.log) > 20


def test_a_redirect_is_followed_again_when_its_target_has_expired(store, url, start_server):
    front = start_server()
    front.fault = redirect(url + "?old")
    source = dataops_records.RecordSource(f"{front.address}/latest")
    assert source[0] == RECORDS[0]
    front.fault = redirect(url + "?new")
    store.fault = lambda request: request.path.endswith("?old") and request.reply(403)
    assert [source[n] for n in (5, 10, 15)] == RECORDS[5::5]
    assert len(front.log) == 2


@pytest.mark.parametrize("kind", ["headers", "password", "query"])
@pytest.mark.parametrize("begins_late", [False, True])
def test_no_credential_follows_a_redirect_to_another_server(
    store, url, start_server, kind, begins_late
):
    other = start_server()
    other.fault = redirect("/b/a", only="/first")  # A second hop must not bring them back.
    if kind == "headers":
        dataops.configure(http_headers={"127.0.0.1": SECRETS})
    address = {"headers": url, "password": with_login(url), "query": url + "?sig=SECRET"}[kind]
    if not begins_late:
        store.fault = redirect(f"{other.address}/first")
    source = dataops_records.RecordSource(address)
    assert source[0] == RECORDS[0]
    store.fault = redirect(f"{other.address}/first")
    assert source[10] == RECORDS[10]
    assert saw_a_secret(store) and other.log and not saw_a_secret(other)


def test_credentials_follow_a_redirect_on_their_own_server(store, url):
    dataops.configure(http_headers={"127.0.0.1": {"X-Api-Key": "SECRET"}})
    login = "Basic " + base64.b64encode(b"me:SECRET").decode()
    check, move = demand({"X-Api-Key": "SECRET", "Authorization": login}), redirect("a", "/b/old")
    store.fault = lambda request: check(request) or move(request)
    assert read(with_login(f"{store.address}/b/old")) == RECORDS


@pytest.mark.parametrize("loses_tls", [False, True])
def test_a_redirects_target_gets_its_own_headers_unless_tls_is_lost(url, start_server, loses_tls):
    front, back = start_server(tls=True), start_server(tls=not loses_tls)
    front.fault = redirect(f"{back.address}/b/a")
    dataops.configure(http_headers={urlsplit(back.address).netloc: SECRETS})
    assert dataops.count(f"{front.address}/a") == 20
    assert (saw_a_secret(front), saw_a_secret(back)) == (False, not loses_tls)


@pytest.mark.parametrize(
    "to, message", [("/b/a", "more than 10 times"), ("file:///a", "not a web address")]
)
def test_a_redirect_that_leads_nowhere(store, url, to, message):
    store.fault = redirect(to)
    with pytest.raises(OSError, match=message):
        dataops_records.count(url)


@pytest.mark.parametrize("path", ["/b/refs%2Fpr%2F1", "/b//x", "/b/a%2Bb", "/b/a+b", "/b/a%20%25"])
def test_a_path_is_sent_as_it_is_spelled(store, url, path):
    def serve_a(request):
        request.server.spellings.add(request.path)
        request.path = "/b/a"

    store.spellings, store.fault = set(), serve_a
    assert read(store.address + path) == RECORDS
    assert store.spellings == {path}


@pytest.mark.parametrize(
    "headers", [{}, {"Transfer_Encoding": "chunked"}], ids=["sized", "chunked"]
)
def test_a_server_without_ranges_is_named(store, url, headers):
    store.fault = lambda request: request.reply(200, (store.bucket / "a").read_bytes(), **headers)
    with pytest.raises(OSError, match="does not give ranges.*download the file"):
        dataops_records.count(url)
    assert len(store.log) == 1


def test_an_empty_file_needs_no_ranges(store, url):
    store.fault = lambda request: request.reply(200)
    assert dataops.count(url) == 0


def test_ranges_need_no_content_length(store, url):
    def serve(request):
        data = (store.bucket / "a").read_bytes()
        first, last = map(int, request.headers["Range"].removeprefix("bytes=").split("-"))
        sent = f"bytes {first}-{last}/{len(data)}"
        part = data[first : last + 1]
        return request.reply(206, part, Content_Range=sent, Transfer_Encoding="chunked")

    store.fault = serve
    assert flat(elements(dataops.load(url, 5))) == RECORDS


def test_a_read_with_credentials_is_retried_and_notices_a_replaced_file(store, url):
    source = dataops_records.RecordSource(with_login(url))
    faults = iter([lambda r: r.reply(503), lambda r: setattr(r, "breaks_off", True)])
    store.fault = lambda request: next(faults, lambda _: False)(request)
    assert source[3] == RECORDS[3]
    write(store.bucket / "a", RECORDS[::-1])
    with pytest.raises(OSError, match="replaced while"):
        source[9]


def test_a_message_about_a_tfds_folder_holds_no_password(url):
    for read_folder in (lambda folder: dataops.select(folder, "train"), dataops.tfds_features):
        with pytest.raises(FileNotFoundError, match="json.*: no such file") as raised:
            read_folder(with_login(url) + "-folder")
        assert "SECRET" not in str(raised.value)
