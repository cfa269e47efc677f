//! Reads what two runs recorded besides their times, and gives each finding its evidence.

use crate::analysis::cause::{Subject, terms};
use crate::analysis::diff::Comparison;
use crate::model::{Explanation, Scope};

pub fn explain(comparison: &mut Comparison) {
    let each = comparison.findings.iter().map(|finding| {
        let (subject, mut explanation) =
            (Subject::new(finding, comparison), Explanation::default());
        // A change of status has its reason.
        if finding.scope != Scope::Status {
            terms::explain(&subject, &mut explanation);
            if explanation.causes.is_empty() {
                explanation.remarks.insert(0, "The runs show no cause.".into());
            }
        }
        explanation
    });
    let each = Vec::from_iter(each);
    for (finding, explanation) in comparison.findings.iter_mut().zip(each) {
        finding.explanation = explanation;
    }
}
