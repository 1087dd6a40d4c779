//! The catalog of offerings, with the featured ones first.

use std::collections::BTreeMap;

use askama::Template;
use axum::response::Response;

use super::{Frame, PageContext, Section, filters};
use crate::{catalog::Listing, model::estimate::Price, portal::CatalogEntry, web::problem::Result};

#[derive(Template)]
#[template(path = "catalog.html")]
struct CatalogPage {
    frame: Frame,
    /// How many offerings in each match the search.
    categories: BTreeMap<String, usize>,
    featured: Vec<CatalogEntry>,
    others: Vec<CatalogEntry>,
}

pub async fn show(ctx: PageContext) -> Result<Response> {
    let topic = ctx.list_topic();
    let render = async |ctx: PageContext| {
        let frame = ctx.frame(Section::Catalog).await?;
        let mut listings = matching(&ctx, frame.query.get("q"));
        let mut categories = BTreeMap::new();
        for listing in &listings {
            *categories.entry(category_of(listing).into()).or_default() += 1;
        }
        let chosen = frame.query.get("category").to_lowercase();
        listings.retain(|listing| chosen.is_empty() || category_of(listing).to_lowercase() == chosen);
        let entries = ctx.catalog_entries(&ctx.actor, listings).await?;
        let (featured, others) = entries
            .into_iter()
            .partition(|entry| entry.listing.offering.spec.featured && entry.listing.is_available());
        Ok(CatalogPage { frame, categories, featured, others }.render()?)
    };
    ctx.serve_live(topic, render).await
}

fn category_of(listing: &Listing) -> &str {
    listing.offering.spec.category.as_deref().unwrap_or("Other")
}

/// The offerings that have every word of `search`, by category and title. Those that cannot be requested come last.
pub fn matching(ctx: &PageContext, search: &str) -> Vec<Listing> {
    let mut listings = ctx.offerings(&ctx.actor);
    listings.retain(|listing| {
        let spec = &listing.offering.spec;
        let description = spec.description.as_deref().unwrap_or_default();
        filters::has_every_word(
            &[&listing.name, &spec.title, description, category_of(listing), &spec.target.kind],
            search,
        )
    });
    listings.sort_by_cached_key(|listing| {
        (!listing.is_available(), category_of(listing).to_owned(), listing.offering.spec.title.to_lowercase())
    });
    listings
}
