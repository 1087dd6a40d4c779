//! Creating, listing and removing announcements.

use chrono::NaiveDateTime;
use serde_json::json;

use crate::{
    catalog::FieldError,
    model::{Actor, AnnouncementId, Error, Result, Time, normalize_note},
    portal::Portal,
    store::{
        self,
        announcements::{self, Announcement},
        audit::{Action, Subject},
        signals::{self, ChangeSignal},
    },
};

#[derive(serde::Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewAnnouncement {
    /// Markdown, of up to 2,000 characters.
    #[schema(example = "Deliveries are slower tonight, during an upgrade.")]
    pub text: String,
    /// A time in RFC 3339. One without a zone is in UTC. Left out: now.
    #[schema(example = "2040-01-31T18:00:00Z")]
    pub starts_at: Option<String>,
    #[schema(example = "2040-01-31T22:00:00Z")]
    pub ends_at: String,
}

fn parse_time(field: &str, text: &str) -> Result<Time> {
    let text = text.trim();
    let without_zone = || text.parse().or_else(|_| NaiveDateTime::parse_from_str(text, "%Y-%m-%dT%H:%M"));
    let time = text.parse().or_else(|_| without_zone().map(|time| time.and_utc()));
    Ok(time.map_err(|_| FieldError::on(field, "Write a time like 2030-01-31T14:00:00Z."))?)
}

impl Portal {
    /// Those that show now. Admins and auditors also get those that have not started.
    pub async fn announcements(&self, actor: &Actor) -> Result<Vec<Announcement>> {
        Ok(announcements::list(&mut *self.db.acquire().await?, actor.must_see_everything().is_ok()).await?)
    }

    pub async fn announce(&self, actor: &Actor, new: &NewAnnouncement) -> Result<Announcement> {
        actor.must_administer()?;
        let text = normalize_note("text", Some(&new.text))?.ok_or_else(|| FieldError::required("text"))?;
        let mut tx = self.db.begin().await?;
        let now = store::now(&mut tx).await?;
        let starts_at = new.starts_at.as_deref().map_or(Ok(now), |text| parse_time("starts_at", text))?;
        let ends_at = parse_time("ends_at", &new.ends_at)?;
        if ends_at <= starts_at.max(now) {
            let message = format!(
                "The end must be after the start, and in the future. It is now {} UTC.",
                now.format("%F %R")
            );
            return Err(FieldError::on("ends_at", message).into());
        }
        let announcement = Announcement {
            id: AnnouncementId::generate(),
            text,
            starts_at,
            ends_at,
            author: actor.who.name.clone(),
        };
        announcements::insert(&mut tx, &announcement).await?;
        self.record(&mut tx, actor, Action::AnnouncementCreated, Subject::default(), json!(announcement))
            .await?;
        signals::send(&mut tx, ChangeSignal::Everything).await?;
        tx.commit().await?;
        Ok(announcement)
    }

    pub async fn remove_announcement(&self, actor: &Actor, id: AnnouncementId) -> Result<Announcement> {
        actor.must_administer()?;
        let mut tx = self.db.begin().await?;
        let removed = announcements::delete(&mut tx, id).await?.ok_or(Error::NotFound("announcement"))?;
        self.record(&mut tx, actor, Action::AnnouncementRemoved, Subject::default(), json!(removed)).await?;
        signals::send(&mut tx, ChangeSignal::Everything).await?;
        tx.commit().await?;
        Ok(removed)
    }
}
