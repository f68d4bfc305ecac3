#include "cc/core/index/file_hints.h"

#include <utility>

#include "cc/core/base/bytes.h"
#include "cc/core/io/file.h"

namespace dataops {

// The fields are the format's version; the number of folders, and each; the number of files; and
// for each file 0, or else its folder counted from 1 and its version.
Status FileHints::Parse(std::string_view bytes, size_t files,
                        std::shared_ptr<const FileHints>* parsed) {
  *parsed = nullptr;
  if (bytes.empty()) return {};
  auto hints = std::make_shared<FileHints>();
  FieldReader fields(bytes);
  fields.Expect(fields.Number() == 1);
  const uint64_t folders = fields.Number();
  fields.Expect(folders <= files);
  while (fields.ok() && hints->folders.size() < folders)
    DATAOPS_RETURN_IF_ERROR(CheckPath(hints->folders.emplace_back(fields.Text())));
  fields.Expect(fields.Number() == files);
  while (fields.ok() && hints->by_file.size() < files) {
    std::optional<Hint>& hint = hints->by_file.emplace_back();
    if (const uint64_t folder = fields.Number(); folder > 0 && fields.Expect(folder <= folders))
      hint = Hint{folder - 1, std::string(fields.Text())};
  }
  if (!fields.ok())
    return Status(Code::kInvalidArgument, "file_hints is malformed, or is for other files");
  *parsed = std::move(hints);
  return {};
}

}  // namespace dataops
