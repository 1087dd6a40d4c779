//! The list of resources: filtered, sorted by a column, and with each stack's components under it.

use askama::Template;
use axum::response::Response;

use super::{Frame, PageContext, Section, filters};
use crate::{
    health::Health,
    model::{Phase, Placement, Resource, ResourceId},
    store::{
        Page, Window,
        resources::{Attention, Filter, SortColumn},
    },
    web::{extract::ListQuery, problem::Result, urls::Url},
};

/// With any other filter, a component can match although its stack does not.
const FILTERS_THAT_KEEP_STACKS_WHOLE: [&str; 5] = ["team", "stage", "cluster", "owner", "label"];

#[derive(Template)]
#[template(path = "resources.html")]
struct ListPage {
    frame: Frame,
    filter: Filter,
    page: Page<Resource>,
    /// Those of the stacks on the page. Empty if components are listed on their own.
    components: Vec<Resource>,
    has_deleted_matches: bool,
    offerings: Vec<(String, String)>,
}

impl ListPage {
    /// Each resource, and whether it stands under its stack.
    fn rows(&self) -> Vec<(&Resource, bool)> {
        let with_components = |resource| {
            let resource: &Resource = resource;
            let own = self.components.iter().filter(|component| component.parent_id == Some(resource.id));
            [(resource, false)].into_iter().chain(own.map(|component| (component, true)))
        };
        self.page.items.iter().flat_map(with_components).collect()
    }

    fn lists_unmanaged(&self) -> bool {
        self.page.items.iter().any(|resource| !resource.managed)
    }

    fn is_selectable(&self, resource: &Resource) -> bool {
        let may_request =
            self.frame.actor.as_ref().is_some_and(|actor| actor.access(&Placement::of(resource)).requests);
        may_request && resource.managed && resource.phase == Phase::Live && resource.parent_id.is_none()
    }

    fn has_selectable(&self) -> bool {
        self.page.items.iter().any(|resource| self.is_selectable(resource))
    }

    /// The value of `aria-sort`, if the list is sorted by this column.
    fn direction(&self, column: SortColumn) -> Option<&'static str> {
        let direction = if self.filter.descending == Some(true) { "descending" } else { "ascending" };
        (self.filter.sort == Some(column)).then_some(direction)
    }

    /// The first click shows the highest cost first, and otherwise the lowest value. The second reverses that.
    fn sort_url(&self, column: SortColumn) -> Url {
        let is_descending =
            self.direction(column).map_or(column == SortColumn::Cost, |now| now == "ascending");
        self.frame
            .path
            .clone()
            .queries(self.frame.filters())
            .query("sort", column)
            .query("descending", is_descending)
    }
}

pub async fn show(ctx: PageContext) -> Result<Response> {
    let ListQuery::<Filter, ResourceId>(filter, window) = ctx.list_query()?;
    let topic = ctx.list_topic();
    ctx.serve_live(topic, move |ctx| render(ctx, filter.clone(), window)).await
}

async fn render(ctx: PageContext, mut filter: Filter, window: Window<ResourceId>) -> Result<String> {
    let frame = ctx.frame(Section::Resources).await?;
    // A token's limits can cover a component, and not its stack.
    filter.without_components = !ctx.actor.limits.narrow_reach()
        && frame.filters().all(|(name, _)| FILTERS_THAT_KEEP_STACKS_WHOLE.contains(&name));
    let viewer = ctx.list_viewer();
    let page = ctx.resources(&viewer, &filter, window).await?;
    let components =
        if filter.without_components { ctx.components_of(&page.items).await? } else { Vec::new() };
    let mut has_deleted_matches = false;
    if frame.has_filter(&["q", "name"]) && filter.health.is_none() {
        let deleted = Filter { health: Some(Health::Deleted), sort: None, ..filter.clone() };
        has_deleted_matches = !ctx.resources(&viewer, &deleted, Window::first(1)).await?.items.is_empty();
    }
    Ok(ListPage { frame, filter, page, components, has_deleted_matches, offerings: ctx.offering_choices() }
        .render()?)
}
