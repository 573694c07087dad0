//! Which definition a reference means. Each cluster may have its own of one name, and a file may leave its namespace to
//! kustomize.

use std::collections::HashMap;

use crate::api::ObjectId;

struct Definition<T> {
    namespace: String,
    file: String,
    value: T,
}

/// By ids without their namespaces.
pub struct Definitions<T>(HashMap<ObjectId, Vec<Definition<T>>>);

impl<T> Definitions<T> {
    pub fn new() -> Self {
        Self(HashMap::new())
    }

    pub fn add(&mut self, id: &ObjectId, file: &str, value: T) {
        let definition = Definition { namespace: id.namespace.clone(), file: file.to_owned(), value };
        self.0.entry(id.in_namespace("")).or_default().push(definition);
    }

    fn matching(&self, id: &ObjectId) -> impl Iterator<Item = &Definition<T>> + use<'_, T> {
        let (named, wanted) = (self.0.get(&id.in_namespace("")).into_iter().flatten(), id.namespace.clone());
        named.filter(move |one| one.namespace == wanted || one.namespace.is_empty() || wanted.is_empty())
    }

    /// All that `id` may mean.
    pub fn all(&self, id: &ObjectId) -> Vec<&T> {
        self.matching(id).map(|one| &one.value).collect()
    }

    /// The one that has the most directories in common with the file that names it. Of equals, the last that was added.
    pub fn nearest(&self, id: &ObjectId, named_in: &str) -> Option<&T> {
        let in_common = |file: &str| file.split('/').zip(named_in.split('/')).take_while(|(a, b)| a == b).count();
        self.matching(id).max_by_key(|one| in_common(&one.file)).map(|one| &one.value)
    }
}
