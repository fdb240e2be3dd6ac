import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from treemem import InvalidInput
from treemem_events.codec.masking import mask
from treemem_schemas.limits import MASKS, Limits

USUAL = Limits.masks
# Put together here, so that no scanner takes this file for a leak.
KEY = "sk-" + "proj-a1B2c3D4e5F6g7H8i9J0k1L2"
CREDENTIALS = [
    ("my key is {} thanks", KEY),
    ("密钥{}请保存", KEY),
    ("export AWS_ACCESS_KEY_ID={}", "AKIA" + "IOSFODNN7EXAMPLE"),
    ("aws_secret_access_key = {}", "wJalrXUtnFEMI/K7MDENG/" + "bPxRfiCYEXAMPLEKEY"),
    ("use {} to push", "ghp_" + "a1" * 18),
    ("slack: {}", "xoxb-" + "1234567890-abcdefghij"),
    ('{{"log":"first\\n{}"}}', "eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiIxMjM0In0.c2lnbmF0dXJl"),
    ("curl -H 'Authorization: Bearer {}' localhost", "f3a9c1d07be24c55"),
    ("Authorization: Basic {}", "dXNlcjpwYXNzd29yZA=="),
    ("postgresql://app:{}@db:5432/main", "s3cr@t!"),
    ("My password is {}.", "hunter2"),
    ("my password is {}", "swordfish"),
    ("The wifi password is {}, by the way", "Blue-Fox_77"),
    ("My password for example.org is {} now", "Tr0ub4dor&3"),
    ('{{"user": "ana", "password": "{}"}}', "correct horse battery"),
    ('{{"arguments": "{{\\"password\\": \\"{}\\"}}"}}', "letmein"),
    ("DB_PASSWORD={}\nDB_HOST=db", "p4ss.word"),
    ("/login?password={}&next=home", "abc123"),
    ("我的密码是{}，别告诉别人", "Zx9!pq2#"),
    ("GITHUB_TOKEN={}", "8f3a9c2b7d1e4f6a8b0c"),
    ("DB_PASS={}", "hunter22"),
    ("密码是: {}", "abc12345"),
    ("账号admin 密码 {}", "Admin@123"),
    ("我的密码{}", "abc123456"),
    ("**Password:** {}", "S3cret99"),
    ("password    = {}", "S3cret99"),
    ("password:\n  {}", "S3cret99"),
    ("<password>{}</password>", "S3cret99"),
    ("mysql --password {} db", "S3cret99"),
    ("my password for the bank is {}", "Spring"),
    ("password: {}", "$ecret!Pass"),
    ("密码：{}", "888666"),
    ("mysql -u root -p{} -e 'select 1'", "hunter2secret"),
    ("/usr/bin/mysqldump -P 3306 -p'{}' shop", "two words"),
    ('{{"command": "ls\\nmysql -p\\"{}\\" shop"}}', "letmein"),
    ('{{"command": ["mysql", "-u", "root", "-p{}"]}}', "letmein"),
    ("curl -u admin:{} https://x.example", "S3cr3tPw9"),
    ("curl -H 'Accept: a; q=1' \\\n  --user 'admin:{}' https://x.example", "two words"),
    ('{{"command": ["curl", "-su", "admin:{}", "x.example"]}}', "letmein"),
    ("curl -u admin:'{}' x.example", "letmein"),
    ("mongosh -p={} shop", "letmein"),
    ("sshpass -p {} ssh -p 22 host", "letmein"),
    ("redis-cli -h db -a {} ping", "letmein"),
    ("docker login -u ana -p {} registry.example", "letmein"),
    ("openssl rsa -passin pass:{} -in a.pem", "letmein"),
    ('browser_type({{"element":"Password field","ref":"e3","text":"{}"}})', "Tr0ub4dor99"),
    ('{{"text": "{}", "selector": "input[type=\\"password\\"]"}}', 'a}}\\"b'),
    ('[{{"name": "User", "value": "ana"}}, {{"name": "密码输入框", "value": "{}"}}]', "letmein"),
    ('"{{\\"label\\": \\"Password\\", \\"text\\": \\"{}\\"}}"', "letmein"),
    ("page.getByRole('textbox', {{ name: 'Password' }}).fill('{}');", "letmein"),
    ("page.fill('#password', '{}')", "letmein"),
    ('Type "{}" into the password field', "letmein"),
    ("the password at the office is {}, I think", "lantern4ever"),
    ("I changed my router password to {} today", "teapot2024"),
    ("machine x.example login ana password {}", "gT7kettle"),
    ("ALTER USER ana IDENTIFIED BY '{}';", "letmein"),
    ("{} is the password for the archive", "Maple!Road7"),
    ("creds: ana / {}", "t3apot!!"),
    ("user: ana, pass: {}", "Pebble#42"),
    ('requests.get(url, auth=("ana", "{}"))', "Pebble#42"),
    ("MAPS_KEY={}", "8f3a9c2b7d1e4f6a8b0c"),
    ("the garage code is {}", "4829"),
    ("pw: {}", "Pebble42$"),
    ("my card PIN is {}", "482913"),
    ("PIN {}, cvv unknown", "4829"),
    ("exp 08/27 cvv {}", "482"),
    ("密碼為{}，請保管", "Ab39kq!z"),
    ("密码改了，现在是 {}", "4829135"),
    ("{} 是我的邮箱密码", "Chun#tian88"),
    ("接口的token是{}", "8f3a9c2b7d1e4f6a8b0c"),
    ("deploy --token {} now", "8f3a9c2b7d1e4f6a8b0c"),
    ("Cookie: theme=dark; sessionid={}; a=b", "8f3a9c2b7d1e4f6a8b0c"),
    ("https://x.example/a.zip?sv=2022&sig={}", "8f3a9c2b7d1e4f6a8b0c%3D"),
    ("seed phrase: {}.", "apple river stone cloud maple tiger lemon brick ocean piano frost eagle"),
    ("api_key: {}", "9f8e7d6c5b4a39281706"),
    (
        "before\n{}\nafter",
        "-----BEGIN RSA PRIVATE"
        + " KEY-----\nMIIEowIBAAKCAQEA0Z3VS5JJ\nIBAAK==\n-----END RSA PRIVATE KEY-----",
    ),
]
CARDS = [
    ("pay with {} please", "4111 1111 1111 1111"),
    ("card {} 12/29", "4242 4242 4242 4242"),
    ("card {} 123", "4242 4242 4242 4242"),
    ("{}", "5555-5555-5555-4444"),
    ("Card No.{}", "4111111111111111"),
    ("Visa-{}", "4111111111111111"),
    ("信用卡账单 {}", "4111111111111111"),
    ("counterpart {}", "4111111111111111"),
    ("debit card {}", "6759.6498.2643.8453"),
    ("amex {}.", "3782 822463 10005"),
    ("for the order, card {}", "2223003122003222"),
    ("银行卡号{}请转账", "6205500000000000004"),
    ("卡号{}", "6205 5000 0000 0000 004"),
    ("卡号{}", "４１１１１１１１１１１１１１１１"),
]
IDS = [
    ("身份证号{}。", "11010519491231002X"),
    ("名单：{}", "11010519491231002X"),
    ("他是{}吗", "11010519491231002x"),
    ("号码 {}", "110105 19491231 002X"),
    ("台灣 {}", "A123456789"),
    ("HKID {}", "A123456(3)"),
    ("it is {}", "219-09-9999"),
    ("護照號碼：{}", "312345678"),
    ("driver's licence no. {}", "D123-4567-8901"),
    ("passport {}, room 4", "C01X00T47"),
    ("SSN: {}", "219099999"),
    ("My passport number is {}.", "E12345678"),
]
CONTACTS = [
    ("write to {}.", "ana.li+x@mail.example.org", "email"),
    ("邮箱是{}谢谢", "zhang@example.cn", "email"),
    ("call {} today", "+1 (415) 555-0132", "phone"),
    ("call {} today", "(415) 555-0132", "phone"),
    ("手机{}，随时打", "13812345678", "phone"),
    ("座机 {}", "010-65529988", "phone"),
    ("phone: {}", "4155550132", "phone"),
]
HARMLESS = [
    "mkdir -p dir && docker run -p 80:80 -u 1000:1000 app && ssh -p 22 host",
    "docker run --name mysql -p3306:3306 mysql && find /var/lib/mysql -print",
    "mysql -u root -p shop -P3306; cp -pr a b",
    'mysql -p"$DB_PASSWORD" && curl -u "$USER:$TOKEN" x.example && curl -u ana https://x.example',
    "curl x.example | docker run -u node:node app",
    "sshpass -f secret.txt ssh -p 22 host",
    "docker login --password-stdin && unzip -p a.zip",
    '{"command": ["mysql", "-p", "shop"]} {"command": "mysql -p", "cwd": "a"}',
    '{"element": "Forgot password link", "text": "Help"} {"name": "password_length", "value": "12"}',
    '[{"name": "Password"}, {"name": "City", "value": "Tartu"}]',
    "订单 HZ-20419 已发货",
    "order 4111111111111112",
    "Order number: 4111111111111111",
    "订单号：6205500000000000004",
    "110105194912310021",
    "tracking 1Z999AA10123456784, part 219-09-9999",
    "at 1735689600000 on 2025-01-31, 3.4111111111111111",
    "550e8400-e29b-41d4-a716-446655440000",
    "commit 9f8e7d6c5b4a39281706aabbccddeeff00112233",
    "The password is incorrect.",
    "My password is too short, and the password was changed",
    "password = os.environ['PASSWORD']; token = get_token(); password: ${DB_PASSWORD}",
    "The secret is patience. Key: value. max_tokens=4096",
    '{"next_page_token": "CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA"}',
    "task-management-and-risk-assessment sk-learn-is-a-library-for-python",
    "the bearer responsibilities; https://example.org:8080/a@b",
    f"data:image/png;base64,{'iVBORw0K' * 20}/AKIDabcdefghijklmn/AA",
    "def login(user: str, password: SecretStr): return connect(password=password)",
    "password = hashlib.sha256(raw).hexdigest(); secret = base64.b64decode(raw); token = oauth2_scheme(r)",
    "PWD=/home/alice postgres://user:${PASSWORD}@db http://localhost:8080?to=a@b",
    'The password is case-sensitive. {"password":"must be at least 8 characters"}',
    "密码为6-20位字符，密码是SHA-256加密的",
    "Look for -----BEGIN PRIVATE KEY----- at the top of the file",
    "Enter your password:\nThen press the button",
    "The password for john42 is expired. We sent a password reset to user2024",
    "The password is 12-character; password hashing is argon2id; password OAuth2PasswordBearer",
    "Password for backup2024.zip is in the vault. The password is in notes2024.txt",
    "PBKDF2-HMAC-SHA256 is the password hash; set the password to expire in 90 days",
    "fix password 3f9a2c1d, password SEC-44120, password v2.10.3, password Windows11",
    "login page / dashboard2 and credentials docs/setup2.md",
    "pass: 120345, first pass: test_case1, exit code 1234, CACHE_KEY=8f3a9c2b7d1e4f6a8b0c",
    'form.get("password", "default1"); STATE_KEY = "conversation_state_for_user_42"',
    "PIN code 560001, pin 13, pin 2024 releases, spin: 1200, PIN 1234-5678",
    "Authorization: Bearer YOUR_ACCESS_TOKEN mysql://user:password@host password: REDACTED",
    "passport 2031-05-04, 护照 2031-05 到期, driving licence 04-05-2031, SIN to LHR",
    "The recovery phrase is something that you should write down and keep safe from any other people",
    "密码错误，错误码是100023。密码不对，用户名是admin01。密钥2048位",
    "我忘记密码了，密码是什么？",
]


@pytest.mark.parametrize(
    ("frame", "secret", "kind"),
    [(*case, "credential") for case in CREDENTIALS]
    + [(*case, "card") for case in CARDS]
    + [(*case, "national ID") for case in IDS],
)
def test_a_secret_is_masked_and_the_text_around_it_stays(frame, secret, kind):
    expected = frame.format(f"[masked {kind}]")

    assert mask(frame.format(secret), USUAL) == expected
    assert mask(expected, MASKS) == expected


@pytest.mark.parametrize(("frame", "contact", "kind"), CONTACTS)
def test_phones_and_addresses_are_masked_only_on_request(frame, contact, kind):
    assert mask(frame.format(contact), USUAL) == frame.format(contact)
    assert mask(frame.format(contact), MASKS) == frame.format(f"[masked {kind}]")


@pytest.mark.parametrize("text", HARMLESS)
def test_what_only_looks_like_a_secret_is_left_alone(text):
    assert mask(text, MASKS) == text


@pytest.mark.parametrize("dumps", [json.dumps, lambda value: json.dumps(json.dumps(value))])
def test_chinese_that_json_has_escaped_is_masked_and_stays_json(dumps):
    said = "密码是{} 身份证{} 卡号{}😀"

    masked = mask(dumps(said.format("abc12345", "11010519491231002X", "4111111111111111")), USUAL)

    assert masked == dumps(said.format("[masked credential]", "[masked national ID]", "[masked card]"))


def test_a_key_in_metadata_tells_what_its_value_is():
    kept = {"pwd": "/home/ana", "token": "the", "max_tokens": 4096, "order": 4111111111111111, "n": "12345"}
    secrets = {"dbPassword": "x", "clientSecret": ["abc123"], "token": "8f3a9c2b7d1e4f6a8b0c"}

    assert mask(kept, USUAL) == kept
    assert mask(secrets, USUAL) == dict.fromkeys(secrets, "[masked credential]")
    assert mask({"ssn": 219099999}, USUAL) == {"ssn": "[masked national ID]"}


def test_a_call_s_arguments_are_masked_as_objects_too():
    def arguments(secret):
        return [
            {"element": "Password field", "text": secret},
            {"command": ["redis-cli", "-a", secret, "ping"]},
        ]

    assert mask(arguments("letmein"), USUAL) == arguments("[masked credential]")
    assert mask(arguments("[masked credential]"), USUAL) == arguments("[masked credential]")


def test_few_random_numbers_pass_for_a_card_or_an_id_and_none_that_is_called_an_order():
    numbers = [
        str(random.Random(n).randrange(10 ** (size - 1), 10**size)) for size in (16, 18) for n in range(2000)
    ]

    assert sum(mask(number, USUAL) != number for number in numbers) < 0.02 * len(numbers)
    assert all(mask(f"order #{number}", USUAL) == f"order #{number}" for number in numbers)


@given(
    st.lists(
        st.sampled_from([frame.format(secret) for frame, secret in CREDENTIALS + CARDS + IDS] + HARMLESS)
    )
)
def test_masking_twice_changes_nothing_more(parts):
    once = mask(" ; ".join(parts), MASKS)

    assert mask(once, MASKS) == once


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ana@example.org4111 1111 1111 1111", "[masked email][masked card]"),
        ("ana@example.org+bo@example.org", "[masked email][masked email]"),
    ],
)
def test_a_secret_that_touches_another_is_masked_too(text, expected):
    assert mask(text, MASKS) == expected


def test_an_entry_that_looks_like_a_credential_once_masked_is_masked_whole():
    assert mask({"token": "pwd=hunter22)"}, USUAL) == {"token": "[masked credential]"}


@pytest.mark.parametrize(
    ("setting", "kinds"),
    [("phones, emails", MASKS), ("all", MASKS), ("none", ()), ("-cards", ("credentials", "national_ids"))],
)
def test_the_setting_adds_and_takes_away_kinds(monkeypatch, setting, kinds):
    monkeypatch.setenv("TREEMEM_MASK", setting)
    assert Limits.from_env().masks == kinds

    monkeypatch.setenv("TREEMEM_MASK", "phone")
    with pytest.raises(InvalidInput, match="phones, emails; not 'phone'"):
        Limits.from_env()


@pytest.mark.parametrize(
    "text",
    [
        "Each row is identified by 'user_id'",
        "Budget: search: 200000, social: 150000",
        "Test results: pass: test_login_v2_flow",
        "The second pass is GPT-4o-mini",
        "The pin for numpy is 2024",
        "The credentials are AWS / Route53",
    ],
)
def test_a_word_that_can_name_a_secret_masks_nothing_in_its_other_senses(text):
    assert mask(text, MASKS) == text
