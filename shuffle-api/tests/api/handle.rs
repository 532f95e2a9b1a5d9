use rdd_shuffle_api::{HandleState, ShuffleHandle, ShuffleId, ShuffleSpec};
use serde::{Deserialize, Serialize};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Folder(String);

#[typetag::serde]
impl HandleState for Folder {}

// SHF-01
#[test]
fn a_handle_takes_its_state_to_another_process() {
    let plain = ShuffleHandle::new(ShuffleSpec::new(ShuffleId(1), 2, 3));
    assert_eq!(plain.state::<Folder>(), None);
    let sent = serde_json::to_string(&plain.with_state(Folder("here".into()))).unwrap();
    let received: ShuffleHandle = serde_json::from_str(&sent).unwrap();
    assert_eq!(received.state(), Some(&Folder("here".into())));
}
