"""Where each cloud's credentials and settings are found. Every endpoint is a server of the test."""

import base64
import gzip
import json

import pytest
import tensorflow as tf
from records import run_python, start_python, write_shards

import tensorflow_dataops as dataops
from dataops_records._storage.buckets import azure, client, environment

every_cloud = pytest.mark.parametrize("root", ["s3://b", "gs://b", "az://b"])


def authorisations(store):
    return {
        {k.lower(): v for k, v in each.items()}.get("authorization") for _, _, each in store.log
    }


@pytest.fixture
def no_keys(store, monkeypatch):
    write_shards(store.bucket, [2])
    for name in [
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_REGION",
        "GOOGLE_BEARER_TOKEN",
        "AZURE_STORAGE_ACCOUNT_KEY",
    ]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(environment, "machine_is", lambda _: False)


@every_cloud
def test_a_public_bucket_needs_no_credentials(store, no_keys, root):
    assert dataops.count(root) == 2
    assert authorisations(store) == {None}


def test_an_aws_profile(store, no_keys, tmp_path, monkeypatch):
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/credentials").write_text(
        "[team]\naws_access_key_id=FROM-PROFILE\naws_secret_access_key=s\n"
    )
    (tmp_path / ".aws/config").write_text("[profile team]\nregion=eu-north-1\n")
    monkeypatch.setenv("AWS_PROFILE", "team")
    assert dataops.count("s3://b") == 2
    assert all("FROM-PROFILE" in each and "eu-north-1" in each for each in authorisations(store))


def test_an_aws_instance_role(store, no_keys, start_server, monkeypatch):
    metadata = start_server(tls=False)
    role = {
        "AccessKeyId": "FROM-ROLE",
        "SecretAccessKey": "s",
        "Token": "t",
        "Expiration": "2999-01-01T00:00:00Z",
    }
    metadata.fault = lambda request: (
        request.path.startswith("/latest/")
        and request.reply(200, json.dumps(role) if request.path.endswith("/trainer") else "trainer")
    )
    monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", metadata.address)
    monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
    assert dataops.count("s3://b") == 2
    assert any("FROM-ROLE" in (each or "") for each in authorisations(store))


def test_a_google_login_of_an_unknown_kind_is_left_to_tensorflow(store, no_keys, tmp_path):
    login = tmp_path / ".config/gcloud/application_default_credentials.json"
    login.parent.mkdir(parents=True)
    login.write_text(json.dumps({"type": "unknown"}))
    with pytest.raises(OSError, match="need TensorFlow's own client"):
        client.describe(b"gs://b/0000.tfrecord")
    assert not store.log


def test_the_switch_leaves_gs_to_tensorflow(store, monkeypatch):
    monkeypatch.setenv("DATAOPS_GCS", "tensorflow")
    script = "import dataops_records as r; r.count('gs://b')"
    assert "need TensorFlow's own client" in start_python("-c", script).communicate()[1]
    assert not store.log


def test_credentials_reach_no_graph_and_no_error(store, monkeypatch):
    write_shards(store.bucket, [2])
    monkeypatch.delenv("AWS_REGION")
    dataset = dataops.load("s3://b", 1)
    graph = tf.raw_ops.DatasetToGraphV2(input_dataset=tf.data.experimental.to_variant(dataset))
    store.fault = lambda request: request.reply(403, request.headers["Authorization"])
    with pytest.raises(tf.errors.PermissionDeniedError) as raised:
        list(dataset)
    assert b"dummy-" not in graph.numpy() + str(raised.value).encode()


PROFILES = {
    "endpoint_url": "[default]\nendpoint_url = {right}\n",
    "services": "[default]\nendpoint_url = {wrong}\nservices = own\n"
    "[services own]\ns3 =\n  endpoint_url = {right}\n",
    "services for others": "[default]\nendpoint_url = {right}\nservices = own\n"
    "[services own]\nsqs =\n  endpoint_url = {wrong}\n",
}


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("variable", ["AWS_SKIP_SIGNATURE", None])
def test_a_profiles_endpoint_counts_beside_keys_in_the_environment(
    store, start_server, tmp_path, monkeypatch, profile, variable
):
    write_shards(store.bucket, [2])
    wrong = start_server()
    (tmp_path / ".aws").mkdir()
    text = PROFILES[profile].format(right=store.address, wrong=wrong.address)
    (tmp_path / ".aws/config").write_text(text)
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    if variable:
        monkeypatch.setenv(variable, "true")
    assert dataops.count("s3://b") == 2
    assert not wrong.log


def test_an_endpoint_in_the_environment_comes_before_a_profiles(store, start_server, tmp_path):
    write_shards(store.bucket, [2])
    wrong = start_server()
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/config").write_text(f"[default]\nendpoint_url = {wrong.address}\n")
    assert dataops.count("s3://b") == 2
    assert not wrong.log


def reply_as_google(request, value):
    """Google's servers compress JSON for whoever accepts that."""
    body, headers = json.dumps(value).encode(), {"Content_Type": "application/json"}
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        body, headers["Content_Encoding"] = gzip.compress(body), "gzip"
    return request.reply(200, body, **headers)


TOKEN = {"access_token": "FROM-GOOGLE", "expires_in": 3600, "token_type": "Bearer"}
# google-auth reads the metadata server's address when it is imported.
COUNT = "import dataops_records as r; print(r.count('gs://b'))"


@pytest.fixture
def metadata_server(no_keys, start_server, monkeypatch):
    server = start_server(tls=False)
    for name in "HOST", "IP", "ROOT":
        monkeypatch.setenv(f"GCE_METADATA_{name}", server.address.removeprefix("http://"))
    return server


def test_a_google_machines_token_may_come_compressed(store, metadata_server):
    account = {"email": "trainer@example.com", "scopes": []}
    metadata_server.fault = lambda r: reply_as_google(r, TOKEN if "/token" in r.path else account)
    assert run_python("-c", COUNT) == "2\n"
    assert authorisations(store) == {"Bearer FROM-GOOGLE"}
    assert sum("/token" in target for _, target, _ in metadata_server.log) == 1


def test_a_google_machine_without_an_account_reads_public_files(
    store, metadata_server, monkeypatch
):
    monkeypatch.setenv("GCE_METADATA_TIMEOUT", "3")  # As in Colab.
    metadata_server.fault = lambda request: request.reply(404)
    assert run_python("-c", COUNT) == "2\n"
    assert authorisations(store) == {None}


@pytest.fixture
def token_server(no_keys, start_server, tmp_path, monkeypatch):
    """The endpoint of a Google login by workload identity federation."""
    server = start_server(tls=False)
    (tmp_path / "subject").write_text("dummy")
    login = {
        "type": "external_account",
        "audience": "dummy",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": f"{server.address}/token",
        "credential_source": {"file": str(tmp_path / "subject")},
    }
    (tmp_path / "login.json").write_text(json.dumps(login))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "login.json"))
    return server


def test_a_google_logins_token_may_come_compressed(store, token_server):
    token_server.fault = lambda request: reply_as_google(request, TOKEN)
    assert dataops.count("gs://b") == 2
    assert authorisations(store) == {"Bearer FROM-GOOGLE"}


def test_a_token_that_is_refused_is_not_a_missing_file(store, token_server, monkeypatch):
    token_server.fault = lambda request: request.reply(404, '{"error": "SECRET"}')
    monkeypatch.setenv("AZURE_MSI_ENDPOINT", f"{token_server.address}/token")
    for scheme in "gs", "az":
        with pytest.raises(tf.errors.PermissionDeniedError, match="no access token") as raised:
            dataops.count(f"{scheme}://b/0000.tfrecord")
        assert "SECRET" not in str(raised.value)


@pytest.mark.parametrize("variable", ["GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_SERVICE_ACCOUNT"])
def test_a_google_service_account_signs_its_own_token(
    store, no_keys, start_server, service_account_key, tmp_path, monkeypatch, variable
):
    token_server = start_server()
    key = service_account_key | {"token_uri": token_server.address}
    (tmp_path / "key.json").write_text(json.dumps(key))
    monkeypatch.setenv(variable, str(tmp_path / "key.json"))
    assert dataops.count("gs://b") == 2
    for header in authorisations(store):
        claims = json.loads(base64.urlsafe_b64decode(header.split(".")[1] + "=="))
        assert claims["iss"] == key["client_email"] and "auth/cloud-platform" in claims["scope"]
    assert not token_server.log


@pytest.mark.parametrize(
    "fields, sign",
    [
        ("AccountName=team;AccountKey=ZHVtbXk=;", "SharedKey team:"),
        ("SharedAccessSignature=sv=2024&sig=a%2Bb%3D", "sig=a%2Bb%3D"),
    ],
    ids=["key", "signature"],
)
def test_an_azure_connection_string(store, no_keys, monkeypatch, fields, sign):
    monkeypatch.delenv("AZURE_STORAGE_ENDPOINT")
    monkeypatch.delenv("AZURE_STORAGE_ACCOUNT_NAME")
    with pytest.raises(tf.errors.OpError, match="needs AZURE_STORAGE_ACCOUNT_NAME or"):
        dataops.count("az://b")
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", f"BlobEndpoint={store.address}/;{fields}")
    assert dataops.count("az://b") == 2
    assert all(sign in str(request) for request in store.log)


def test_an_azure_connection_string_gives_way_to_another_account(monkeypatch):
    text = "DefaultEndpointsProtocol=https;AccountName=a;AccountKey=aw==;EndpointSuffix=example.cn"
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", text)
    endpoint = "https://a.blob.example.cn"
    assert azure._settings() == {"account_name": "a", "account_key": "aw==", "endpoint": endpoint}
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT", "b")
    monkeypatch.setenv("AZURE_STORAGE_KEY", "bA==")
    assert azure._settings() == {"account_name": "b", "account_key": "bA=="}
