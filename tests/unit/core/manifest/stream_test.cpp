#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "trace.h"

namespace vmfit::manifest {
namespace {

using Lines = std::vector<std::string>;

Lines events(std::string_view input) { return Trace(input).events; }

const std::string kPod = "apiVersion: v1\nkind: Pod\n";
const std::string kJsonPod = R"({"apiVersion":"v1","kind":"Pod"})";

TEST(Stream, SeparatorsAndEmptyDocuments) {
  EXPECT_EQ(events("# top\n---\n" + kPod + "--- # next\n---\n\n" + kPod + "...\n---"),
            (Lines{"3: v1 Pod", "8: v1 Pod"}));
  EXPECT_EQ(events(""), Lines{});
  EXPECT_EQ(events("--- text\n" + kPod),
            (Lines{"1: only a comment may follow --- on its line", "2: v1 Pod"}));
  EXPECT_EQ(events("%YAML 1.2\n---\n" + kPod),
            (Lines{"1: kubectl does not accept a %YAML directive; remove the line", "3: v1 Pod"}));
}

TEST(Stream, JsonIsConcatenatedOrSeparatedAndMayTurnOutToBeYaml) {
  EXPECT_EQ(events(kJsonPod + kJsonPod + "\n " + kJsonPod + "\n---\n" + kPod),
            (Lines{"1: v1 Pod", "1: v1 Pod", "2: v1 Pod", "4: v1 Pod"}));
  EXPECT_EQ(events("{apiVersion: v1, kind: Pod}"), Lines{"1: v1 Pod"});
  EXPECT_EQ(events("{\"apiVersion\": v1, # }\n \"kind\": 'Pod', a: '}',}\n"), Lines{"1: v1 Pod"});
}

TEST(Stream, ABrokenDocumentHidesNoOther) {
  EXPECT_EQ(events("a: 'open\n---\n" + kPod).back(), "3: v1 Pod");
  for (const std::string broken : {R"({"a": [1})", R"({"a": "open)", R"({"a": 1,)", R"({"a": "" "b"})"}) {
    const Lines read = events(fmt::format("{0}\n{1}\n{0}", kJsonPod, broken));
    ASSERT_EQ(read.size(), 3) << broken;
    EXPECT_TRUE(read[1].starts_with("2: invalid JSON")) << read[1];
    EXPECT_EQ(read[2], "3: v1 Pod");
  }
}

TEST(Stream, AnOversizeDocumentIsRefusedAlone) {
  EXPECT_EQ(events(kPod + "a: " + std::string(kMostDocumentBytes, 'x') + "\n---\n" + kPod),
            (Lines{"1: the document is over the limit of 16 MiB", "5: v1 Pod"}));
}

TEST(Stream, Encodings) {
  using namespace std::string_literals;
  EXPECT_EQ(Trace("kind: caf\xe9").objects, Lines{"{\"kind\":\"caf\xef\xbf\xbd\"}"});
  EXPECT_EQ(Trace("\xfe\xff\0k\0i\0n\0d\0:\0 \xd8\x3d\xde\x00\x00\xe9"s, {.chunkBytes = 1}).objects,
            Lines{R"({"kind":"😀é"})"});
  for (const std::string& broken : {"\xfe\xff\0a\xd8\x3d\0a"s, "\xfe\xff\0a\xd8\x3d"s, "\xfe\xff\0a\0"s}) {
    EXPECT_EQ(events(broken).at(0), "1: this has the byte order mark of UTF-16, but is not valid UTF-16");
  }
  EXPECT_EQ(events("k\0i\0n\0d\0"s),
            Lines{"1: this is not text in UTF-8, or in UTF-16 with a byte order mark"});
  EXPECT_EQ(events("\xef\xbb\xbf" + kPod + "\xef\xbb\xbf---\n" + kPod), (Lines{"1: v1 Pod", "4: v1 Pod"}));
}

TEST(Stream, UnrenderedTemplatesAreRecognised) {
  for (const std::string line :
       {"guest: {{ .Values.x }}", "guest: {{ x }}Gi", "{{- if .Values.x }}", "{% if x %}", "{# note #}",
        "  {{- toYaml .Values.x | nindent 2 }}", R"(a: "{{ include "x" . }}")"}) {
    EXPECT_EQ(events(fmt::format("{0}spec:\n{1}\nb: 1\n---\n{0}", kPod, line)),
              (Lines{"4: unrendered", "7: v1 Pod"}))
        << line;
  }
}

TEST(Stream, BracesInTextAreNoTemplate) {
  const std::string valid = kPod + "a: '{{ x }}'\nb: |\n  {% if x %}\n  {{ ds.meta_data }}\n";
  EXPECT_EQ(events(valid), Lines{"1: v1 Pod"});
  EXPECT_EQ(events(valid + "c: d: e\n"),
            Lines{"7: invalid YAML: mapping values are not allowed in this context"});
}

TEST(Stream, OnlyWhatIsEvidentlyAnObjectNeedsItsType) {
  EXPECT_EQ(events("replicas: 3\n---\n- op: add\n---\napiVersion: v2\nname: chart\n---\ntext"),
            Lines(4, "other"));
  EXPECT_EQ(events("apiVersion: v1\nmetadata: {}\n"), Lines{"1: the object has no kind"});
  EXPECT_EQ(events("kind: Pod\nmetadata: {}\nspec: {}\n"), Lines{"1: the object has no apiVersion"});
  EXPECT_TRUE(events("[" + kJsonPod + "]").at(0).starts_with("1: a bare list of objects"));
}

TEST(Lists, AreFlattenedAndLendTheirType) {
  EXPECT_EQ(events(R"(apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Pod}
- apiVersion: kubevirt.io/v1
  kind: VirtualMachineList
  items:
  - metadata: {}
- metadata: {}
- 7
- {apiVersion: v1, kind: List, items: null}
- {apiVersion: v1, kind: List, items: {}}
- {apiVersion: a/v1, kind: AccessList}
)"),
            (Lines{"4: v1 Pod", "8: kubevirt.io/v1 VirtualMachine", "9: the object has no kind",
                   "10: expected an object, found a number", "12: items: expected a list, found a map",
                   "13: a/v1 AccessList"}));
}

TEST(Lists, LargeOnesAreCutWithoutChangingTheResult) {
  const std::string item = "- {apiVersion: v1, kind: Pod}\n";
  const std::string start = "apiVersion: v1\nitems:\n" + item + item;
  const std::vector<std::pair<std::string, std::size_t>> cases{
      {start + "# note\n" + item + "kind: List\n", 4},
      {start, 3},  // cut off before its kind
      {start + "- &a {apiVersion: v1, kind: Pod}\n- *a\n- *a\nkind: List\n", 4},
      {start + "- {apiVersion: v1, kind: Pod, a: 'b &c'}\n" + item + "kind: List\n", 5},
      {"apiVersion: v1\nkind: PodList\nitems:\n  - {}\n  - {}\n", 3},
      {"apiVersion: v1\nitems:\n- {}\n- {}\nkind: PodList\n", 1},
      {"kind: Basket\nitems:\n" + item + item, 1},
      {"items:\n- apples\n- pears\n", 1}};
  for (const auto& [text, pieces] : cases) {
    const Trace cut(text, {.runBytes = 1});
    EXPECT_EQ(cut.pieces, pieces) << text;
    if (text == start) {
      EXPECT_TRUE(cut.events.back().ends_with("the object has no kind"));
    } else {
      EXPECT_EQ(cut.events, events(text)) << text;
    }
  }
}

TEST(Lists, InFlowStyleAreCutOnlyBetweenItems) {
  for (const std::string value :
       {R"("}], {\" ]")", "\"\\\n  }, {\\\n  \"", "'it''s }, ['", "it's", "a:\"b", "a#b", "b # }], '\n",
        "!!str '},'", "[1, {items: [2, 3]}]", "{\"k\":\"],\"}"}) {
    const std::string item = fmt::format("{{\n  a: {},\n  apiVersion: \"v1\", kind: \"Pod\",\n}}", value);
    const std::string text = fmt::format(
        "# saved\n{{\n  apiVersion: \"v1\",\n  items: [{0}, {0},\n{0}],\n  kind: \"List\",\n}}\n---\n{1}",
        item, kPod);
    const Trace whole(text);
    const Trace cut(text, {.chunkBytes = 7, .runBytes = 1});
    EXPECT_EQ(whole.objects.size(), 4) << value;
    EXPECT_EQ(cut.pieces, 5) << value;
    EXPECT_EQ(cut.events, whole.events) << value;
    EXPECT_EQ(cut.objects, whole.objects) << value;
  }
}

TEST(Lists, ErrorsInAndAfterALargeOneKeepTheirLines) {
  const std::string item = "- {apiVersion: v1, kind: Pod}\n";
  const std::string cause = ": invalid YAML: mapping values are not allowed in this context";
  EXPECT_EQ(
      Trace("apiVersion: v1\nitems:\n" + item + "- a: b: c\n" + item + "kind: List: x\n", {.runBytes = 1})
          .events,
      (Lines{"3: v1 Pod", "4" + cause, "5: v1 Pod", "6" + cause}));
}

const std::string kTemplate = R"(apiVersion: template.openshift.io/v1
kind: Template
parameters:
- {name: NAME, generate: expression, from: "[a-z]{8}"}
- {name: MEMORY, value: 2Gi}
- {name: CPU, value: '{"cores": 2}'}
- {name: LOOP, value: "${MEMORY}"}
objects:
- kind: A
  ${MEMORY}: ["vm-${NAME}", "${MEMORY}/${MEMORY}", "${{CPU}}", "${{MEMORY}}", "${LOOP}", "${HOME} ${"]
)";

TEST(Templates, TakeDefaultsAndLeaveWhatHasNoValue) {
  const Trace trace(kTemplate);
  EXPECT_EQ(trace.events,
            (Lines{"parameter NAME", "parameter MEMORY", "parameter CPU", "parameter LOOP", "9:  A"}));
  EXPECT_EQ(
      trace.objects,
      Lines{R"({"kind":"A","2Gi":["vm-${NAME}","2Gi/2Gi",{"cores":2},"2Gi","${MEMORY}","${HOME} ${"]})"});
}

TEST(Templates, GivenValuesOverrideDeclaredParametersOnly) {
  EXPECT_EQ(Trace(kTemplate, {{{"NAME", "db"}, {"MEMORY", "8"}, {"HOME", "x"}}}).objects,
            Lines{R"({"kind":"A","8":["vm-db","8/8",{"cores":2},8,"${MEMORY}","${HOME} ${"]})"});
}

TEST(Templates, CannotExpandPastTheLimit) {
  std::string references;
  for (int i = 0; i < 1000; ++i) references += "${NAME}";
  const Trace trace(kTemplate + "  more: " + references, {{{"NAME", std::string(20'000, 'x')}}});
  EXPECT_EQ(trace.events,
            Lines{"11: with aliases and parameters expanded, the document is over the limit of 16 MiB"});
}

}  // namespace
}  // namespace vmfit::manifest
