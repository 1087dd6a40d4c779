//! The teams, policies and offerings of the two companies that are measured.

use automat::catalog::guide;

use crate::support::*;

const OFFERINGS: usize = 40;
const STACKS: usize = 20;
pub const SPEC: &str = "{type: object, required: [size], properties: {size: {type: string, enum: [small, large]},
    replicas: {type: integer, minimum: 1, default: 2}, image: {type: string}, hosts: {type: array, items: {type: string}}}}";
const PART: &str = "{fields: [{name: size, path: spec.size, default: small}], health: {ready: 'true'}}";
/// Each is evaluated for the widgets that it matches, and none makes them wait for a person.
const POLICIES: [&str; 10] = [
    "{match: {stages: [prod]}, approvals: [{groups: [dba], when: \"name.startsWith('billing')\"}]}",
    "{match: {stages: [prod], categories: [Databases]}, approvals: [{groups: [dba]}]}",
    "{match: {stages: [prod]}, protect: true}",
    "{match: {stages: [staging]}, lifetime: {default: 30d, max: 90d}}",
    "{match: {stages: [dev], categories: [Environments]}, lifetime: {max: 90d}}",
    "{rules: [{expr: size(name) <= 40, message: Use a shorter name.}]}",
    "{rules: [{expr: \"!name.startsWith('tmp')\", message: Use a lifetime instead.}]}",
    "{match: {stages: [staging, prod]}, rules: [{expr: \"!name.contains('test')\", message: Test in dev.}]}",
    "{approvals: [{by: platform, when: \"name.endsWith('-shared')\"}]}",
    "{match: {stages: [prod]}, approvals: [{by: team, operations: [delete]}]}",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Size {
    /// 20 teams without stages, and the shipped catalog.
    Small,
    /// 200 teams with three stages each, 40 offerings, ten policies and some stacks.
    Large,
}

pub struct Company {
    pub size: Size,
    /// The sample member belongs to the first.
    pub teams: Vec<String>,
}

/// Where one widget goes.
pub struct Place<'a> {
    pub team: &'a str,
    pub stage: Option<&'static str>,
    pub namespace: String,
}

fn namespace_of(team: &str, stage: Option<&str>) -> String {
    match stage {
        None | Some("dev") => format!("team-{team}"),
        Some(stage) => format!("{stage}-{team}"),
    }
}

impl Company {
    pub async fn found(world: &World, size: Size) -> Self {
        let mut teams = vec![world.team.clone(), world.other_team.clone()];
        let count = if size == Size::Large { 200 } else { 20 };
        teams.extend((teams.len()..count).map(|number| format!("unit{number}-{}", world.id)));
        let company = Self { size, teams };
        let teams = company.teams.iter().enumerate().map(|(number, name)| {
            let stages = company.stages().iter().map(|stage| json!({"name": stage, "namespace": namespace_of(name, Some(stage))}));
            let group = if number == 0 { "payments" } else { name };
            let spec = json!({"title": name, "namespace": namespace_of(name, None), "members": [group], "stages": stages.collect::<Vec<_>>()});
            manifest("Team", name, spec)
        });
        world.apply(&teams.collect::<Vec<_>>().join("\n---\n")).await;

        let mut offerings: Vec<_> = guide::shipped_names().filter_map(|name| guide::shipped(&name)).collect();
        if size == Size::Large {
            // The widget and the stack are the last two.
            for number in 0..OFFERINGS - 2 - offerings.len() {
                world.define(&format!("Part{number}"), SPEC).await;
                let mut spec = yaml(PART);
                spec["target"] = json!({"kind": format!("Part{number}")});
                offerings.push(world.offering_manifest(&format!("part{number}"), &spec.to_string()));
            }
            let components = (0..3).map(
                |number| json!({"name": format!("c{number}"), "offering": format!("part{number}-WORLD")}),
            );
            let stack = json!({"target": null, "components": components.collect::<Vec<_>>()});
            offerings.push(world.offering_manifest("stack", &stack.to_string()));
            let policies = POLICIES.iter().enumerate();
            offerings
                .extend(policies.map(|(number, spec)| {
                    manifest("PlatformPolicy", &format!("policy{number}"), yaml(spec))
                }));
        }
        world.apply(&offerings.join("\n---\n")).await;
        company
    }

    fn stages(&self) -> &'static [&'static str] {
        if self.size == Size::Large { &["dev", "staging", "prod"] } else { &[] }
    }

    pub fn namespaces(&self) -> usize {
        self.teams.len() * self.stages().len().max(1)
    }

    /// The first team has every twentieth widget at either size, so its list is as long in both.
    pub fn place(&self, number: usize) -> Place<'_> {
        let team = &self.teams[if number.is_multiple_of(20) { 0 } else { number % self.teams.len() }];
        let stage = self.stages().get(number % 3).copied();
        Place { team, stage, namespace: namespace_of(team, stage) }
    }

    /// Gives the controller and the stack worker something to look after.
    pub async fn add_other_resources(&self, world: &World) {
        let add = async |offering: &str, name: String, place: Place<'_>| {
            let order = json!({"offering": offering, "team": place.team, "stage": place.stage, "name": name});
            world
                .health(&resource_of(&world.admin.post("/requests", order).await.expect(202)), "ready")
                .await;
        };
        for number in 0..5 {
            add("database", format!("d{number}"), self.place(0)).await;
            add("dev-environment", format!("e{number}"), self.place(0)).await;
        }
        if self.size == Size::Large {
            for number in 1..=STACKS {
                add(
                    &format!("stack-{}", world.id),
                    format!("s{number}"),
                    self.place(number * 20 + number % 19 + 1),
                )
                .await;
            }
        }
    }
}

fn manifest(kind: &str, name: &str, spec: Value) -> String {
    json!({"apiVersion": "automat.internal/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
        .to_string()
}
