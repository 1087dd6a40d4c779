//! Plans the sharing of one resource with one person.

use crate::{
    catalog::FieldError,
    model::{
        Actor, NamedPerson, Operation, Plan, Resource, Result, Share, has_triggered, ownership::end_of_share,
    },
    portal::{Portal, resources::find_person},
    store,
};

impl Portal {
    pub(super) async fn plan_share(
        &self,
        actor: &Actor,
        resource: &Resource,
        person: &str,
        until: &str,
    ) -> Result<Plan> {
        let db = &mut *self.db.acquire().await?;
        let person = find_person(db, actor, "person", person).await?;
        // A share outlasts its maker's membership, and so would let them keep their access.
        if actor.person == Some(person.id) || has_triggered(&person.aliases, actor.triggered_by.as_deref()) {
            return Err(FieldError::on("person", "You cannot share a resource with yourself.").into());
        }
        let until = end_of_share(until, store::now(db).await?)?;
        let mut plan = self.plan_without_steps(actor, resource, Operation::Share);
        plan.terms.share = Some(Share { person: NamedPerson { id: person.id.0, name: person.name }, until });
        Ok(plan)
    }
}
