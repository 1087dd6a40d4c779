//! An OpenID provider that says whatever a test tells it to, also what no real one would.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    extract::State,
    routing::{get, post},
};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rcgen::{KeyPair, PKCS_ED25519, SigningKey};
use sha2::{Digest, Sha256};

use super::*;

#[derive(Clone)]
pub struct Issuer {
    pub url: String,
    pub script: Arc<Mutex<Script>>,
}

pub struct Script {
    pub published: Arc<KeyPair>,
    pub signing: Arc<KeyPair>,
    pub userinfo: Value,
    /// By code: the PKCE challenge and the claims.
    codes: HashMap<String, (String, Value)>,
}

/// A browser on its way back from the issuer.
pub struct Return {
    pub browser: Client,
    pub callback: String,
}

pub fn new_key() -> Arc<KeyPair> {
    KeyPair::generate_for(&PKCS_ED25519).unwrap().into()
}

fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

impl Issuer {
    /// Also makes it the world's provider, from the portal's next start.
    pub async fn start(world: &mut World) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        Self::serve(world, format!("http://{}", listener.local_addr().unwrap()), listener)
    }

    pub async fn start_with_tls(world: &mut World) -> (Self, Proxy) {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = Proxy::with_tls(&listener.local_addr().unwrap().to_string()).await;
        (Self::serve(world, format!("https://{}", proxy.address), listener), proxy)
    }

    fn serve(world: &mut World, url: String, listener: tokio::net::TcpListener) -> Self {
        let key = new_key();
        let script =
            Script { published: key.clone(), signing: key, userinfo: Value::Null, codes: HashMap::new() };
        let issuer = Self { url, script: Arc::new(script.into()) };
        let routes = Router::new()
            .route(
                "/.well-known/openid-configuration",
                get(async |State(issuer): State<Self>| Json(issuer.metadata())),
            )
            .route("/keys", get(async |State(issuer): State<Self>| Json(issuer.keys())))
            .route(
                "/token",
                post(async |State(issuer): State<Self>, axum::Form(form)| Json(issuer.tokens(form))),
            )
            .route(
                "/userinfo",
                get(async |State(issuer): State<Self>| Json(issuer.script.lock().unwrap().userinfo.clone())),
            );
        tokio::spawn(axum::serve(listener, routes.with_state(issuer.clone())).into_future());
        world.set("AUTOMAT_OIDC_ISSUER", &issuer.url);
        world.set("AUTOMAT_OIDC_CLIENT_ID", "automat");
        world.set("AUTOMAT_OIDC_CLIENT_SECRET", "the-client-secret");
        issuer
    }

    fn metadata(&self) -> Value {
        let at = |path: &str| format!("{}/{path}", self.url);
        json!({
            "issuer": self.url, "authorization_endpoint": at("authorize"), "token_endpoint": at("token"), "userinfo_endpoint": at("userinfo"), "jwks_uri": at("keys"),
            "end_session_endpoint": at("logout"),
            "response_types_supported": ["code"], "subject_types_supported": ["public"], "id_token_signing_alg_values_supported": ["EdDSA", "none"],
        })
    }

    fn keys(&self) -> Value {
        json!({"keys": [{"kty": "OKP", "crv": "Ed25519", "use": "sig", "x": encode(self.script.lock().unwrap().published.public_key_raw())}]})
    }

    /// A code works any number of times here, so it is the portal that must refuse a replay.
    fn tokens(&self, form: HashMap<String, String>) -> Value {
        let script = self.script.lock().unwrap();
        let (challenge, claims) = &script.codes[&form["code"]];
        assert_eq!(*challenge, encode(Sha256::digest(&form["code_verifier"])));
        let algorithm = claims["alg"].as_str().unwrap_or("EdDSA");
        let content =
            format!("{}.{}", encode(json!({"alg": algorithm}).to_string()), encode(claims.to_string()));
        let signature =
            if algorithm == "none" { Vec::new() } else { script.signing.sign(content.as_bytes()).unwrap() };
        json!({"token_type": "Bearer", "access_token": "the-access-token", "id_token": format!("{content}.{}", encode(signature))})
    }

    /// Goes to the issuer, which signs in someone with these claims laid over good ones.
    pub async fn visit(&self, world: &World, next: &str, claims: Value) -> Return {
        let sent = Client::new(&world.url).page(&format!("/sign-in/start?next={next}")).await;
        let asked: HashMap<_, _> =
            url::Url::parse(sent.header("location")).unwrap().query_pairs().into_owned().collect();
        let now = chrono::Utc::now().timestamp();
        let mut whole = json!({"iss": self.url, "aud": "automat", "sub": "developer", "nonce": asked["nonce"], "iat": now, "exp": now + 300, "groups": ["payments"]});
        json_patch::merge(&mut whole, &claims);
        let code = format!("the-code-{}", rand::random::<u64>());
        self.script.lock().unwrap().codes.insert(code.clone(), (asked["code_challenge"].clone(), whole));
        Return {
            browser: sent.holder(&world.url),
            callback: format!("/sign-in/callback?code={code}&state={}", asked["state"]),
        }
    }

    pub async fn attempt(&self, world: &World, claims: Value) -> Reply {
        let back = self.visit(world, "/", claims).await;
        back.browser.page(&back.callback).await
    }

    pub async fn sign_in(&self, world: &World, subject: &str, groups: &[&str]) -> Client {
        self.attempt(world, json!({"sub": subject, "groups": groups})).await.holder(&world.url)
    }
}
