//! The inputs or outputs of one request, by the names that its program gave them.

use std::ops::Index;

/// Values with names. Several may share a name, and then keep their order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Named<T = Vec<u8>>(pub Vec<(&'static str, T)>);

impl<T> Named<T> {
    /// Gives each of `values` the next of `names`.
    pub fn zip(names: &[&'static str], values: impl IntoIterator<Item = T>) -> Self {
        names.iter().copied().zip(values).collect()
    }

    /// All the values of this name.
    pub fn all(&self, name: &str) -> Vec<&T> {
        self.0
            .iter()
            .filter(|(own, _)| *own == name)
            .map(|(_, value)| value)
            .collect()
    }

    /// A value for each of `names`, in their order, unless one is missing. Any other value is dropped.
    pub fn arrange(mut self, names: &[&str]) -> Option<Vec<T>> {
        names
            .iter()
            .map(|name| {
                let place = self.0.iter().position(|(own, _)| own == name)?;
                Some(self.0.remove(place).1)
            })
            .collect()
    }
}

impl<T> FromIterator<(&'static str, T)> for Named<T> {
    fn from_iter<I: IntoIterator<Item = (&'static str, T)>>(pairs: I) -> Self {
        Self(pairs.into_iter().collect())
    }
}

impl<T, const N: usize> From<[(&'static str, T); N]> for Named<T> {
    fn from(pairs: [(&'static str, T); N]) -> Self {
        Self(pairs.into())
    }
}

/// The first value of a name. It panics if there is none.
impl<T> Index<&str> for Named<T> {
    type Output = T;

    fn index(&self, name: &str) -> &T {
        self.all(name)
            .first()
            .unwrap_or_else(|| panic!("the program has no value named {name:?}"))
    }
}
