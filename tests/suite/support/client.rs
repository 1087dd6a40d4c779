use reqwest::{
    Method, RequestBuilder,
    header::{HeaderMap, HeaderName},
};
use scraper::{ElementRef, Html, Selector};

use super::*;

/// Someone who calls the API or reads the pages. Redirects are not followed.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: String,
    headers: HeaderMap,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    pub json: Value,
}

impl Client {
    pub fn new(url: &str) -> Self {
        static HTTP: std::sync::LazyLock<reqwest::Client> = std::sync::LazyLock::new(|| {
            reqwest::Client::builder()
                .no_proxy()
                .redirect(reqwest::redirect::Policy::none())
                .pool_max_idle_per_host(0)
                .build()
                .unwrap()
        });
        Self { http: HTTP.clone(), url: url.into(), headers: HeaderMap::new() }
    }

    pub fn with_token(url: &str, token: &str) -> Self {
        Self::new(url).with_header("authorization", &format!("Bearer {token}"))
    }

    pub fn with_header(&self, name: &'static str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.insert(HeaderName::from_static(name), value.parse().unwrap());
        client
    }

    pub fn at(&self, url: &str) -> Self {
        Self { url: url.into(), ..self.clone() }
    }

    pub fn build(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url)).headers(self.headers.clone())
    }

    pub async fn call(&self, method: Method, path: &str, body: impl Into<reqwest::Body>) -> Reply {
        Reply::to(self.build(method, &format!("/api/v1{path}")).body(body)).await
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.call(Method::GET, path, "").await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        self.call(Method::POST, path, body.to_string()).await
    }

    pub async fn put(&self, path: &str, body: Value) -> Reply {
        self.call(Method::PUT, path, body.to_string()).await
    }

    /// Waits for a notification of this event, and gives the newest.
    pub async fn notified(&self, event: &str) -> Value {
        let find =
            |list: &Value| list["items"].as_array()?.iter().find(|item| item["event"] == event).cloned();
        find(&self.wait_for("/notifications", |list| find(list).is_some()).await).unwrap()
    }

    pub async fn patch(&self, path: &str, body: Value) -> Reply {
        self.call(Method::PATCH, path, body.to_string()).await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        self.call(Method::DELETE, path, "").await
    }

    pub async fn wait_for(&self, path: &str, is_so: impl Fn(&Value) -> bool) -> Value {
        let mut json;
        until!(
            {
                json = self.get(path).await.json;
                is_so(&json)
            },
            "{json}"
        );
        json
    }

    pub async fn credentials(&self, resource: &str) -> Value {
        self.post(&format!("{resource}/credentials"), json!({})).await.expect(200)
    }

    pub async fn events(&self, path: &str) -> Events {
        let response =
            self.build(Method::GET, path).header("accept", "text/event-stream").send().await.unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Events { response, unread: Vec::new() }
    }

    pub async fn page(&self, path: &str) -> Reply {
        Reply::to(self.build(Method::GET, path)).await
    }

    pub async fn post_form(&self, path: &str, fields: &[(&str, &str)]) -> Reply {
        Reply::to(self.build(Method::POST, path).form(fields)).await
    }

    /// Submits a form by the button that has this `do` value.
    pub async fn press(&self, form: &Form, button: &str) -> Reply {
        self.submit(&form.clone().with("do", button)).await
    }

    pub async fn submit(&self, form: &Form) -> Reply {
        let fields: Vec<_> =
            form.fields.iter().map(|(name, value)| (name, value.replace('\n', "\r\n"))).collect();
        Reply::to(self.build(Method::POST, &form.action).form(&fields)).await
    }
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let is_endless = headers.get("content-type").is_some_and(|kind| kind == "text/event-stream");
        let text = if is_endless { String::new() } else { response.text().await.unwrap() };
        Self { status, headers, json: serde_json::from_str(&text).unwrap_or_default(), text }
    }

    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        self.json
    }

    /// Gives the problem's detail.
    #[track_caller]
    pub fn expect_problem(self, status: u16, code: &str) -> String {
        assert_eq!((self.status, &self.json["code"]), (status, &json!(code)), "{}", self.text);
        assert_eq!(self.header("content-type"), "application/problem+json");
        text(&self.json["detail"]).into()
    }

    /// The messages of a 422, by field.
    #[track_caller]
    pub fn errors(self) -> Value {
        let problem = self.expect(422);
        problem["errors"]
            .as_array()
            .unwrap()
            .iter()
            .map(|error| (text(&error["field"]), error["message"].clone()))
            .collect()
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).unwrap_or_else(|| panic!("no {name} in {self:?}")).to_str().unwrap()
    }

    /// The cookie that this reply sets, with its attributes.
    #[track_caller]
    pub fn cookie(&self) -> &str {
        let mut cookies =
            self.headers.get_all("set-cookie").into_iter().map(|cookie| cookie.to_str().unwrap());
        cookies
            .find(|cookie| !cookie.contains("Max-Age=0"))
            .unwrap_or_else(|| panic!("no cookie in {self:?}"))
    }

    /// A browser that has taken that cookie.
    #[track_caller]
    pub fn holder(&self, url: &str) -> Client {
        Client::new(url).with_header("cookie", self.cookie().split(';').next().unwrap())
    }

    /// The text of each element that the selector finds, with white space folded.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let fold = |element: ElementRef| {
            element.text().collect::<String>().split_whitespace().collect::<Vec<_>>().join(" ")
        };
        Html::parse_document(&self.text).select(&Selector::parse(selector).unwrap()).map(fold).collect()
    }

    /// The text of the first element that the selector finds, as it stands.
    #[track_caller]
    pub fn exact(&self, selector: &str) -> String {
        Html::parse_document(&self.text)
            .select(&Selector::parse(selector).unwrap())
            .next()
            .unwrap()
            .text()
            .collect()
    }

    pub fn attributes(&self, selector: &str, name: &str) -> Vec<String> {
        let page = Html::parse_document(&self.text);
        page.select(&Selector::parse(selector).unwrap())
            .filter_map(|element| Some(element.attr(name)?.into()))
            .collect()
    }

    pub fn shown(&self, selector: &str) -> String {
        self.texts(selector).join(" ")
    }

    /// The form that posts in the page's main part, as a browser would send it untouched.
    #[track_caller]
    pub fn form(&self) -> Form {
        let (page, find) = (Html::parse_document(&self.text), |selector| Selector::parse(selector).unwrap());
        let form = page
            .select(&find("main form[method=post]"))
            .next()
            .unwrap_or_else(|| panic!("no form in {}", self.text));
        let value_of = |control: ElementRef| match (control.value().name(), control.attr("type")) {
            ("textarea", _) => Some(control.text().collect()),
            ("select", _) => {
                let option = control
                    .select(&find("option[selected]"))
                    .next()
                    .or_else(|| control.select(&find("option")).next());
                option?.attr("value").map(Into::into)
            }
            (_, Some("checkbox" | "radio")) => {
                control.attr("checked").map(|_| control.attr("value").unwrap_or("on").into())
            }
            (_, Some("hidden")) => Some(control.attr("value").unwrap_or_default().into()),
            _ => Some(control.attr("value").unwrap_or_default().replace(['\r', '\n'], "")),
        };
        let fields = form
            .select(&find("input, textarea, select"))
            .filter_map(|control| Some((control.attr("name")?.into(), value_of(control)?)))
            .collect();
        Form { action: form.attr("action").unwrap_or_default().into(), fields }
    }
}

#[derive(Clone, Debug)]
pub struct Form {
    pub action: String,
    pub fields: Vec<(String, String)>,
}

impl Form {
    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.fields.retain(|(field, _)| field != name);
        self.fields.push((name.into(), value.into()));
        self
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.fields.iter().rfind(|(field, _)| field == name).map(|(_, value)| value.as_str())
    }
}

pub struct Events {
    response: reqwest::Response,
    unread: Vec<u8>,
}

impl Events {
    /// The data of the next message, or `None` when the stream ends.
    pub async fn next(&mut self) -> Option<String> {
        loop {
            while let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") {
                let event = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap();
                let data: Vec<_> = event.lines().filter_map(|line| line.strip_prefix("data: ")).collect();
                if !data.is_empty() {
                    return Some(data.join("\n"));
                }
            }
            self.unread.extend(self.response.chunk().await.ok()??);
        }
    }

    pub async fn next_with(&mut self, part: &str) -> String {
        let wait = async {
            loop {
                let data = self.next().await.expect("the stream ended");
                if data.contains(part) {
                    return data;
                }
            }
        };
        tokio::time::timeout(Duration::from_secs(90), wait)
            .await
            .unwrap_or_else(|_| panic!("the stream never said {part}"))
    }
}
